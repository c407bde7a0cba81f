package capture

import (
	"slices"
	"strings"

	"github.com/rdmarec/rdmarec/internal/samples"
	"github.com/rdmarec/rdmarec/schema"
)

// tellMachinesApart renames the recordings of one host name, which are in the
// order of their start, if they come from several machines: that is, if two that
// ran at once have a device with different GUIDs. Each then becomes HOST@GUID.
func tellMachinesApart(recordings []*samples.Recording) {
	var running []*samples.Recording
	several := slices.ContainsFunc(recordings, func(r *samples.Recording) bool {
		running = append(slices.DeleteFunc(running, func(other *samples.Recording) bool { return other.LastNs < r.FirstNs }), r)
		return slices.ContainsFunc(running, func(other *samples.Recording) bool {
			return other.FirstNs <= r.LastNs && slices.ContainsFunc(r.Ports, func(p schema.Port) bool {
				return slices.ContainsFunc(other.Ports, func(q schema.Port) bool {
					return p.Device == q.Device && p.GUID != q.GUID && p.GUID != "" && q.GUID != ""
				})
			})
		})
	})
	if !several {
		return
	}
	names := map[string]string{} // by GUID
	for _, r := range recordings {
		var guids []string
		for _, port := range r.Ports {
			if guid := strings.ReplaceAll(port.GUID, ":", ""); strings.Trim(guid, "0") != "" {
				guids = append(guids, guid)
			}
		}
		if len(guids) == 0 {
			continue
		}
		name := r.Host + "@" + guids[0]
		if i := slices.IndexFunc(guids, func(guid string) bool { return names[guid] != "" }); i >= 0 {
			name = names[guids[i]]
		}
		for _, guid := range guids {
			names[guid] = name
		}
		r.SharedName, r.Host = r.Host, name
	}
}
