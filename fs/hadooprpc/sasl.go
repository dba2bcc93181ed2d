package hadooprpc

import (
	"encoding/base64"

	"bigc/consensus/sasl"
	"bigc/consensus/trust"
	"bigc/fs/proto"
)

// RpcSaslProto.SaslState.
const (
	saslSuccess   = 0
	saslNegotiate = 1
)

const realm = "default"

// authenticate answers the frame that opens SASL, and returns the first one after it.
// A client that holds any token opens every connection so. It proves the token if that
// is for the protocol it wants, and otherwise goes on as if it had none.
func (c *connection) authenticate(x *exchange) (*exchange, error) {
	digest := sasl.Begin(realm)
	x.reply = proto.Fields{}.Varint(2, saslNegotiate).
		Bytes(4, proto.Fields{}.String(1, "TOKEN").String(2, sasl.Mechanism).String(3, "").String(4, realm).Bytes(5, digest.Challenge())).
		Bytes(4, proto.Fields{}.String(1, "SIMPLE").String(2, ""))
	c.send(x, nil)

	x, err := c.readFrame(maxGreeting)
	if err != nil || x.ID != saslCall {
		return x, err
	}
	var method string
	var response []byte
	if err := x.decode(proto.Into{3: &response, 4: proto.Into{1: &method}.Decode}); err != nil {
		return x, err
	}
	if method != "SIMPLE" { // which expects no answer
		var identifier []byte
		_, proof, err := digest.Verify(response, func(user string) []byte {
			if identifier, err = base64.StdEncoding.DecodeString(user); err != nil {
				return nil
			}
			return sasl.Secret(user, realm, base64.StdEncoding.EncodeToString(c.Password(identifier)))
		})
		if err != nil {
			c.Gate.Refused(trust.SocketOf(c.conn), err)
			return x, unauthorized(err)
		}
		c.session.Token = identifier
		x.reply = proto.Fields{}.Varint(2, saslSuccess).Bytes(3, proof)
		c.send(x, nil)
	}
	return c.readFrame(maxGreeting)
}
