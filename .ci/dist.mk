# Installing and packaging. The Makefile supplies build, VERSION and LDFLAGS.

PREFIX ?= /usr/local

COMPLETIONS = bash-completion/completions/rdmarec zsh/site-functions/_rdmarec fish/vendor_completions.d/rdmarec.fish

.PHONY: manual install uninstall dist test-dist

# The man pages carry the commit's date, so that a build can be repeated.
manual:
	rm -rf bin/share
	SOURCE_DATE_EPOCH=$${SOURCE_DATE_EPOCH:-$$(git log -1 --format=%ct 2>/dev/null)} \
		CGO_ENABLED=0 GOOS= GOARCH= go run -trimpath -tags manual -ldflags '$(LDFLAGS)' ./cmd/rdmarec bin/share

install: build manual
	umask 022 && mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/rdmarec "$(DESTDIR)$(PREFIX)/bin/rdmarec"
	umask 022 && for file in $$(cd bin/share && find . -type f); do \
		mkdir -p "$(DESTDIR)$(PREFIX)/share/$${file%/*}" && \
		install -m 644 "bin/share/$$file" "$(DESTDIR)$(PREFIX)/share/$$file" || exit; \
	done

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/rdmarec" "$(DESTDIR)$(PREFIX)/share/man/man1/rdmarec.1" "$(DESTDIR)$(PREFIX)"/share/man/man1/rdmarec-*.1
	for file in $(COMPLETIONS); do rm -f "$(DESTDIR)$(PREFIX)/share/$$file"; done

dist: manual
	.ci/dist '$(VERSION)' '$(LDFLAGS)'

test-dist: dist
	.ci/test-dist
