# Follows the README in a clean clone. Only the port differs, since 7410 may be taken.
git clone --quiet "https://$module" lethe
cd lethe
block() { awk -v n="$1" '/^```/ { inside = $0 == "```sh" && ++seen == n; next } inside' README.md; }

export GOBIN=$work/readme/bin PATH=$work/readme/bin:$PATH
grep -qF 'go install ./cmd/lethe' README.md || fail "the README installs in another way"
go install ./cmd/lethe

serve sh -c "exec $(block 1)"
expect '"appended":1.*"email":"ana@example.org"' sh -ec "{ $(block 2 | sed "s#http://127.0.0.1:7410#$url#g"); } | tr -d '\n'"
expect '<html' curl -fsSL "$url/docs"
expect '/console/' grep -v '^{' server.log
expect '^OK: log default' sh -ec "$(block 3)"
stop

expect '^OK: log default' make demo
rm server.log
[ -z "$(git status --porcelain)" ] || fail "the README leaves files that git would add: $(git status --porcelain)"
