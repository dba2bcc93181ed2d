package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestACLEntriesAreNeverRunTogether(t *testing.T) {
	for _, between := range []string{",", " ", ", ", "\n", "\r\n", "\t", "\u00a0"} {
		acl, err := parseACL(strings.Join([]string{"auth::cdrwa", "sasl:kafka:rw", "ip:::1:r", ""}, between))
		if got := fmt.Sprint(acl); len(acl) != 3 || got != "[auth::cdrwa sasl:kafka:rw ip:::1:r]" {
			t.Errorf("with %q between them: %d entries, %s, %v", between, len(acl), got, err)
		}
	}
	for _, text := range []string{"", " ,", "auth:bob:r", "auth:bob:secret:r", "auth::cdrwa;world:anyone:r", "sasl:kafka:rw;world:anyone:r"} {
		if acl, err := parseACL(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, %v", text, acl, err)
		}
	}
}

func TestCredentialsAreUserAndPassword(t *testing.T) {
	t.Setenv("BIGC_ZK_AUTH", "\ufeffann:se:cret \r\n \r\n\ufeffbob:x")
	if got, err := zkCredentials(), new(ZK).Validate(); err != nil || !slices.Equal(got, []string{"ann:se:cret ", "bob:x"}) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, text := range []string{"secret", "ann:x\nann secret", "ann:secret\xe9"} {
		t.Setenv("BIGC_ZK_AUTH", text)
		if err := new(ZK).Validate(); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
