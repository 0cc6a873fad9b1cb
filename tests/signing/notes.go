// Makes keys, signs standard input and opens it with Go's sumdb/note, for test_notes.py.
package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/mod/sumdb/note"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	input, arguments := must(io.ReadAll(os.Stdin)), os.Args[2:]
	switch os.Args[1] {
	case "generate":
		private, verifier, err := note.GenerateKey(rand.Reader, arguments[0])
		fmt.Println(must(private, err), verifier)
	case "sign":
		var signers []note.Signer
		for _, key := range arguments {
			signers = append(signers, must(note.NewSigner(key)))
		}
		must(os.Stdout.Write(must(note.Sign(&note.Note{Text: string(input)}, signers...))))
	case "open":
		var verifiers []note.Verifier
		for _, key := range arguments {
			verifiers = append(verifiers, must(note.NewVerifier(key)))
		}
		opened := must(note.Open(input, note.VerifierList(verifiers...)))
		var names []string
		for _, signature := range opened.Sigs {
			names = append(names, signature.Name)
		}
		fmt.Print(string(must(json.Marshal(map[string]any{"Text": opened.Text, "Names": names}))))
	}
}
