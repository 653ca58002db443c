package console

import (
	"encoding/base64"
	"strings"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/internal/tree"
)

var proofRoutes = []route{
	{"GET /events/{seq}/proof", showProof},
	{"GET /events/{seq}/proof.json", func(v *visit) error { return v.download("GET /proofs/inclusion/"+v.segment("seq"), nil, "proof.json") }},
}

type proofPage struct {
	lethe.InclusionProof
	Size int64
	// Holds reports that the record leads to the root of a checkpoint that the log's key has signed.
	Holds      bool
	Leaf, Root string
	Path       []string
}

func (v *visit) askText(route string) (string, error) {
	var text strings.Builder
	err := v.send(route, nil, &reply{to: &text})
	return text.String(), err
}

func showProof(v *visit) error {
	proof, err := v.ask[lethe.InclusionProof]("GET /proofs/inclusion/"+v.segment("seq"), nil)
	if err != nil {
		return err
	}
	key, err := v.askText("GET /public-key")
	if err != nil {
		return err
	}
	verifier, err := tree.NewVerifier(strings.TrimSpace(key))
	if err != nil {
		return err
	}
	state, err := verifier.OpenCheckpoint([]byte(proof.Checkpoint))
	leaf, encode := tree.LeafHash(proof.Record), base64.StdEncoding.EncodeToString
	page := proofPage{
		InclusionProof: proof, Size: state.Size, Leaf: encode(leaf[:]), Root: encode(state.Root[:]),
		Holds: err == nil && state.Includes(proof.Seq, leaf, proof.Hashes),
	}
	for _, hash := range proof.Hashes {
		page.Path = append(page.Path, encode(hash))
	}
	return v.render("proof", page)
}
