[ -f "$checkout/dist/SHA256SUMS" ] || fail "run make dist first"
(cd "$checkout/dist" && shasum --check --quiet SHA256SUMS)
tar -xzf "$checkout"/dist/lethe_*_"$platform".tar.gz
cd lethe_*
version=${PWD##*/lethe_}
[[ $(./lethe version) = "lethe v${version%_"$platform"} "* ]] || fail "the program's version is not the archive's"
expect Shrink ./lethe-gc --help
main_job examples/sample ./lethe
