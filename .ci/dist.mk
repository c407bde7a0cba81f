# Installing and packaging. The Makefile supplies build, VERSION and LDFLAGS.

PREFIX ?= /usr/local

MANUAL = man/man1/rdmarec.1 bash-completion/completions/rdmarec zsh/site-functions/_rdmarec fish/vendor_completions.d/rdmarec.fish

.PHONY: manual install uninstall dist test-dist test-kubernetes

manual:
	CGO_ENABLED=0 GOOS= GOARCH= go run -trimpath -tags manual -ldflags '$(LDFLAGS)' ./cmd/rdmarec bin/share

install: build manual
	umask 022 && mkdir -p "$(DESTDIR)$(PREFIX)/bin" $(foreach file,$(MANUAL),"$(DESTDIR)$(PREFIX)/share/$(dir $(file))")
	install -m 755 bin/rdmarec "$(DESTDIR)$(PREFIX)/bin/rdmarec"
	for file in $(MANUAL); do install -m 644 bin/share/$$file "$(DESTDIR)$(PREFIX)/share/$$file" || exit; done

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/rdmarec" $(foreach file,$(MANUAL),"$(DESTDIR)$(PREFIX)/share/$(file)")

dist: manual
	.ci/dist '$(VERSION)' '$(LDFLAGS)'

test-dist: dist
	.ci/test-dist

test-kubernetes: build dist
	.ci/test-kubernetes
