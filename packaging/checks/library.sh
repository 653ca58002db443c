go mod init example.org/app 2>/dev/null
git -C "$checkout" show HEAD:examples/quickstart/main.go >main.go
expect "added $module " go get "$module@$commit"
expect '^verified: true' go run .
