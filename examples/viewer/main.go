// Viewer is an application that shows its customer's audit log in one of its own pages.
//
//	lethe serve --sample &
//	LETHE_KEY=$(lethe account create viewer-example --role auditor --log sample) go run ./examples/viewer
package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"html/template"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("").Parse(pageText))

// user is whoever is signed in to the application. A real one takes them from its session.
type user struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

type application struct {
	// origin is where browsers reach the application, and lethe where it reaches Lethe.
	origin, lethe, key string
}

// viewerURL asks for a token. The key stays here, in the back end.
func (a application) viewerURL(ctx context.Context, tenant string, viewer user) (string, error) {
	body, err := json.Marshal(map[string]any{
		"origins": []string{a.origin}, "filter": "target:p_9", "viewer": viewer, "show_personal": true,
	})
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.lethe+"/v1/logs/"+tenant+"/viewer-tokens", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+a.key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct{ URL, Detail string }
	if err = json.NewDecoder(response.Body).Decode(&answer); err == nil && response.StatusCode != http.StatusCreated {
		err = fmt.Errorf("no viewer token: %s", answer.Detail)
	}
	return answer.URL, err
}

func (a application) showAuditLog(w http.ResponseWriter, r *http.Request) {
	viewer := user{"Dara Singh", "dara@example.org"}
	url, err := a.viewerURL(r.Context(), "sample", viewer)
	if err != nil {
		log.Print(err)
		http.Error(w, "The audit log is not available.", http.StatusBadGateway)
		return
	}
	w.Header().Set("Cache-Control", "no-store") // the page holds the token
	if err := page.Execute(w, map[string]string{"Name": viewer.Name, "URL": url}); err != nil {
		log.Print(err)
	}
}

func main() {
	lethe := flag.String("lethe", "http://127.0.0.1:7410", "the `URL` of lethe serve")
	address := flag.String("listen", "127.0.0.1:7411", "the `ADDRESS` to listen on")
	flag.Parse()
	if os.Getenv("LETHE_KEY") == "" {
		log.Fatal("set LETHE_KEY to the key from: lethe account create viewer-example --role auditor --log sample")
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	a := application{"http://" + listener.Addr().String(), *lethe, os.Getenv("LETHE_KEY")}
	http.HandleFunc("GET /{$}", a.showAuditLog)
	fmt.Println(a.origin)
	log.Fatal((&http.Server{ReadHeaderTimeout: 10 * time.Second}).Serve(listener))
}
