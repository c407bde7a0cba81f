package bucket

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// setting returns the first of some environment variables that is set.
func setting(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value
		}
	}
	return ""
}

// profileSetting reads the AWS CLI's config file, of which the client library takes only the credentials.
func profileSetting(key string) string {
	home, _ := os.UserHomeDir()
	config, err := ini.Load(cmp.Or(setting("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config")))
	if err != nil {
		return ""
	}
	section := "default"
	if profile := setting("AWS_PROFILE"); profile != "" && profile != section {
		section = "profile " + profile
	}
	return config.Section(section).Key(key).String()
}

// connect follows the AWS_* settings. It also reports whether it found a key.
func connect() (client *minio.Client, signed bool, err error) {
	region := cmp.Or(setting("AWS_REGION", "AWS_DEFAULT_REGION"), profileSetting("region"))
	custom := cmp.Or(setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), profileSetting("endpoint_url"))
	endpoint, err := parseEndpoint(cmp.Or(custom, amazonEndpoint(region)))
	if err != nil {
		return nil, false, err
	}
	transport, err := newTransport(setting("AWS_CA_BUNDLE"))
	if err != nil {
		return nil, false, err
	}
	keys, err := findKeys(custom == "")
	if err != nil {
		return nil, false, err
	}
	options := &minio.Options{Creds: keys, Secure: endpoint.Scheme == "https", Region: region, Transport: transport, MaxRetries: attempts}
	if profileSetting("addressing_style") == "virtual" {
		options.BucketLookup = minio.BucketLookupDNS
	}
	client, err = minio.New(endpoint.Host, options)
	return client, keys != nil, err
}

func amazonEndpoint(region string) string {
	switch {
	case region == "":
		return "s3.amazonaws.com"
	case strings.HasPrefix(region, "cn-"):
		return "s3." + region + ".amazonaws.com.cn"
	}
	return "s3." + region + ".amazonaws.com"
}

func parseEndpoint(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be just a server, such as https://s3.example.com:9000, with no key or bucket in it")
	}
	return u, nil
}

// findKeys returns nil if there are none, which will do for a public bucket.
func findKeys(onAmazon bool) (*credentials.Credentials, error) {
	id, secret := setting("AWS_ACCESS_KEY_ID"), setting("AWS_SECRET_ACCESS_KEY")
	switch {
	case id != "" && secret != "":
		return credentials.NewStaticV4(id, secret, setting("AWS_SESSION_TOKEN")), nil
	case id != "" || secret != "":
		return nil, errors.New("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")
	}

	// The library's errors are left out, as they may quote a line of the file, or a server's answer.
	keys := credentials.NewFileAWSCredentials("", "")
	value, err := keys.GetWithContext(nil)
	switch profile := setting("AWS_PROFILE"); {
	case err == nil && value.AccessKeyID != "":
		return keys, nil
	case profile != "" || profileSetting("sso_role_name") != "" || profileSetting("credential_process") != "":
		return nil, fmt.Errorf("the AWS profile %q gives no key: check ~/.aws/credentials, or run aws sso login", cmp.Or(profile, "default"))
	}

	hasRole := setting("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI") != ""
	mayAskMachine := onAmazon && !strings.EqualFold(setting("AWS_EC2_METADATA_DISABLED"), "true")
	if !hasRole && !mayAskMachine {
		return nil, nil
	}
	// Outside EC2 nobody answers, so the wait is short.
	wait := time.Second
	if hasRole {
		wait = longestSilence
	}
	keys = credentials.New(&credentials.IAM{Client: &http.Client{Timeout: wait}})
	if _, err := keys.GetWithContext(nil); err == nil {
		return keys, nil
	}
	if hasRole {
		return nil, errors.New("the role of AWS_WEB_IDENTITY_TOKEN_FILE or AWS_CONTAINER_CREDENTIALS_* gives no key: check it, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return nil, nil
}
