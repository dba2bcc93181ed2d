package sasl

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"bigc/consensus/fault"
)

// The user's name needs quoting. Java's client is checked against this package in make interop.
const user, realm = `a"n,n`, "realm"

func secretOf(name string) []byte {
	if name == user {
		return Secret(user, realm, "secret")
	}
	return nil
}

func answer(e *Exchange, name string, secret []byte) string {
	digest := hash(hash(string(secret), e.nonce, "c"), e.nonce, "00000001", "c", "auth", hash("AUTHENTICATE", "a/b"))
	return fmt.Sprintf(`username=%q, Nonce="%s",,nc=00000001,cnonce=c,digest-uri="a/b",response=%s`, name, e.nonce, digest)
}

func TestVerifyAcceptsOnce(t *testing.T) {
	e := Begin(realm)
	response := []byte(answer(e, user, secretOf(user)))
	if got, proof, err := e.Verify(response, secretOf); got != user || !strings.HasPrefix(string(proof), "rspauth=") {
		t.Fatalf("got %q, %q, %v", got, proof, err)
	}
	for _, replayed := range []*Exchange{e, Begin(realm)} {
		if _, _, err := replayed.Verify(response, secretOf); !errors.Is(err, fault.Unauthenticated) {
			t.Fatalf("a replay: %v", err)
		}
	}
}

func TestVerifyRefuses(t *testing.T) {
	e := Begin(realm)
	good := answer(e, user, secretOf(user))
	for why, response := range map[string]string{
		"a wrong password":        answer(e, user, Secret(user, realm, "guess")),
		"a user with no password": answer(e, "eve", nil),
		"a second name":           good + `,username="root"`,
		"acting as another":       good + `,authzid="root"`,
		"encryption":              good + ",qop=auth-conf",
		"an open quote":           good + `,x="`,
		"too much":                good + ",x=" + strings.Repeat("x", maxResponse),
		"nothing":                 "",
	} {
		fresh := *e
		if got, proof, err := fresh.Verify([]byte(response), secretOf); got != "" || proof != nil || !errors.Is(err, fault.Unauthenticated) {
			t.Errorf("%s: got %q, %q, %v", why, got, proof, err)
		}
	}
}

func FuzzVerify(f *testing.F) {
	seen := Exchange{realm: realm, nonce: "n"}
	f.Add([]byte(answer(&seen, user, Secret(user, realm, "guess"))))
	f.Fuzz(func(t *testing.T, response []byte) {
		e := seen
		if _, _, err := e.Verify(response, secretOf); !errors.Is(err, fault.Unauthenticated) {
			t.Fatalf("got %v", err)
		}
	})
}
