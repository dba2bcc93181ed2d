package coordinator

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/trust"
)

// MaxTokens bounds the tokens that are valid at one time.
const MaxTokens = 100_000

// Token is what the cluster remembers of a token. It cannot be used as one.
type Token struct {
	Hash    trust.TokenHash `cbor:"1,keyasint"`
	Kind    trust.TokenKind `cbor:"2,keyasint"`
	User    string          `cbor:"3,keyasint,omitempty"`
	Created time.Time       `cbor:"4,keyasint"`
	Expires time.Time       `cbor:"5,keyasint"`
}

func tokenKey(hash trust.TokenHash) uint64 { return binary.BigEndian.Uint64(hash[:]) }

func (r *registry) addToken(now time.Time, t Token) error {
	for key, old := range r.tokens {
		if now.After(old.Expires) {
			r.dropToken(key)
		}
	}
	if len(r.tokens) >= MaxTokens {
		return fault.TooLarge.Errorf("the cluster has %d tokens, which is the limit: revoke some", len(r.tokens))
	}
	r.tokens[tokenKey(t.Hash)] = t
	r.dirty.Mark(tokenTable, tokenKey(t.Hash))
	return nil
}

func (r *registry) dropToken(key uint64) {
	delete(r.tokens, key)
	r.dirty.Mark(tokenTable, key)
}

var errNoToken = fault.NotFound.Errorf("there is no token with that ID: see `bigc token ls`")

func (r *registry) revoke(id string) error {
	err := errNoToken
	for key, t := range r.tokens {
		if t.Hash.ID() == id {
			r.dropToken(key)
			err = nil
		}
	}
	return err
}

func (r *registry) checkToken(now time.Time, kind trust.TokenKind, hash trust.TokenHash) (Token, error) {
	t := r.tokens[tokenKey(hash)]
	if t.Hash != hash || t.Kind != kind || now.After(t.Expires) {
		return Token{}, fault.Unauthenticated.Errorf(
			"the %s token is unknown, expired or revoked: make another with `bigc token create` on a member", kind)
	}
	return t, nil
}

const (
	addToken    = group.Write[Token, struct{}]("token.add")
	revokeToken = group.Write[string, struct{}]("token.revoke")
	listTokens  = group.Query[struct{}, []Token]("token.list")
	checkToken  = group.Query[trust.TokenHash, Token]("token.check")
)

// CreateToken makes a token that is good for ttl. user is empty for a join token.
func (c *Coordinator) CreateToken(ctx context.Context, caller trust.Caller, user string, ttl time.Duration) (trust.Token, Token, error) {
	secret := trust.NewToken(trust.UserToken, c.Credentials.Pin)
	if user == "" {
		secret.Kind = trust.JoinToken
	} else if err := trust.CheckName(user); err != nil {
		return trust.Token{}, Token{}, err
	}
	if ttl <= 0 {
		return trust.Token{}, Token{}, fault.Invalid.Errorf("a token's time to live must be above zero, such as 24h")
	}
	now := time.Now()
	t := Token{Hash: secret.Hash(), Kind: secret.Kind, User: user, Created: now, Expires: now.Add(ttl)}
	_, err := addToken.Do(ctx, c.group, caller, t)
	return secret, t, err
}

// RevokeToken ends the token with this ID.
func (c *Coordinator) RevokeToken(ctx context.Context, caller trust.Caller, id string) error {
	if id == "" {
		return errNoToken
	}
	_, err := revokeToken.Do(ctx, c.group, caller, id)
	return err
}

// Tokens lists the tokens that are valid, oldest first.
func (c *Coordinator) Tokens(ctx context.Context, caller trust.Caller) ([]Token, error) {
	return listTokens.Do(ctx, c.group, caller, struct{}{})
}

// recheckToken is the longest that a revoked token can still start a request.
const recheckToken = 2 * time.Second

type checkedToken struct {
	Token
	at time.Time
}

// CheckToken returns the user of a valid token.
func (c *Coordinator) CheckToken(ctx context.Context, secret trust.Token) (user string, err error) {
	hash, now := secret.Hash(), time.Now()
	if known := c.checkedToken(hash); now.Sub(known.at) < recheckToken {
		return known.User, nil
	}
	token, err := checkToken.Do(ctx, c.group, trust.System, hash)
	if err == nil {
		c.checked.Store(hash, checkedToken{token, now})
	} else if errors.Is(err, fault.Unauthenticated) {
		c.checked.Delete(hash)
	}
	return token.User, err
}

// checkedToken returns the zero value unless the token was valid and has not expired.
func (c *Coordinator) checkedToken(hash trust.TokenHash) checkedToken {
	cached, _ := c.checked.Load(hash)
	if known, _ := cached.(checkedToken); time.Now().Before(known.Expires) {
		return known
	}
	return checkedToken{}
}

// GuessToken is CheckToken for reports on the cluster's health. If no leader answers
// soon it goes by what this node last knew, which may predate a revocation.
func (c *Coordinator) GuessToken(ctx context.Context, secret trust.Token) (user string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if user, err = c.CheckToken(ctx, secret); err == nil || errors.Is(err, fault.Unauthenticated) {
		return user, err
	}
	token := c.checkedToken(secret.Hash()).Token
	if token.User == "" {
		c.group.View(func() { token, _ = c.Machine.registry.checkToken(time.Now(), trust.UserToken, secret.Hash()) })
	}
	if token.User == "" {
		return "", fault.Unavailable.Errorf("this node does not know the token, and has no coordinator to ask: try a voter, or run the command on a member")
	}
	return token.User, nil
}

func (c *Coordinator) serveTokens() {
	addToken.Serve(c.group, func(_ context.Context, call group.Call, t Token) ([]byte, error) {
		return change{AddToken: &t}.encode(), call.Caller.NeedSuper("create tokens")
	})
	revokeToken.Serve(c.group, func(_ context.Context, call group.Call, id string) ([]byte, error) {
		return change{Revoke: id}.encode(), call.Caller.NeedSuper("revoke tokens")
	})
	listTokens.Serve(c.group, func(ctx context.Context, call group.Call, _ struct{}) (valid []Token, err error) {
		if err := call.Caller.NeedSuper("list tokens"); err != nil {
			return nil, err
		}
		err = c.read(ctx, func(r *registry) error {
			for _, t := range r.tokenList() {
				if time.Now().Before(t.Expires) {
					valid = append(valid, t)
				}
			}
			return nil
		})
		return valid, err
	})
	checkToken.Serve(c.group, func(ctx context.Context, _ group.Call, hash trust.TokenHash) (t Token, err error) {
		err = c.read(ctx, func(r *registry) (err error) {
			t, err = r.checkToken(time.Now(), trust.UserToken, hash)
			return err
		})
		return t, err
	})
}
