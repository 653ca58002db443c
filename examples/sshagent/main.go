// Command sshagent keeps a folder of authorized_keys files in line with a log's users, one file
// for each account's name. Point sshd at it with "AuthorizedKeysFile /etc/ssh/lethe/%u".
//
//	export LETHE_KEY=$(lethe account create bastion --role agent)
//	sshagent -url http://127.0.0.1:7410/v1/logs/default -name bastion -dir /etc/ssh/lethe
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"time"
)

func main() {
	a := agent{key: os.Getenv("LETHE_KEY")}
	flag.StringVar(&a.url, "url", "http://127.0.0.1:7410/v1/logs/default", "the log's `URL`")
	flag.StringVar(&a.name, "name", "", "this agent's `NAME`, which no other has")
	flag.StringVar(&a.dir, "dir", "", "the `FOLDER` of the files")
	every := flag.Duration("every", 10*time.Second, "the time between looks at the feed; 0 looks once")
	if flag.Parse(); a.key == "" || a.name == "" || a.dir == "" {
		log.Fatal("give -name and -dir, and a key with the role agent in LETHE_KEY")
	}
	for ; ; time.Sleep(*every) {
		err := a.sync(context.Background())
		if err != nil {
			log.Print(err)
		}
		if *every == 0 && err != nil {
			os.Exit(1)
		} else if *every == 0 {
			return
		}
	}
}
