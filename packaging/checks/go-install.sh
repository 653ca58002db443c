GOBIN=$PWD/bin go install "$module/cmd/lethe@$commit"
expect "^lethe v.*${commit:0:12} " bin/lethe version
main_job "$sample" bin/lethe
