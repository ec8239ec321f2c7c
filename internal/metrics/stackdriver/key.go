package stackdriver

import (
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

// maxKeyBits is four times the size of the keys that Google makes.
const maxKeyBits = 8192

var errNotAKey = errors.New("the Secret's serviceAccountKey must be a service account's JSON key")

// signedTokens makes self-signed tokens, which need no call to the address in the key file.
func signedTokens(file []byte) (oauth2.TokenSource, error) {
	account, err := google.JWTConfigFromJSON(file)
	if err != nil {
		return nil, errNotAKey
	}
	if err := checkSize(account.PrivateKey); err != nil {
		return nil, err
	}
	tokens, err := google.JWTAccessTokenSourceWithScope(file, scope)
	if err != nil {
		return nil, errNotAKey
	}
	return tokens, nil
}

// checkSize measures an RSA key's numbers. Go's parser computes with them, which
// takes hours for huge primes and cannot be cancelled.
func checkSize(key []byte) error {
	if block, _ := pem.Decode(key); block != nil {
		key = block.Bytes
	}
	var pkcs8 struct {
		Version   int
		Algorithm asn1.RawValue
		Key       []byte
	}
	if _, err := asn1.Unmarshal(key, &pkcs8); err == nil {
		key = pkcs8.Key
	}
	var numbers []asn1.RawValue
	if _, err := asn1.Unmarshal(key, &numbers); err != nil {
		return errNotAKey
	}
	// The primes, and what is derived from them, are half as long as the modulus.
	const firstPrime, signByte = 4, 1
	for i, number := range numbers {
		limit := maxKeyBits / 8
		if i >= firstPrime {
			limit /= 2
		}
		if len(number.Bytes) > limit+signByte {
			return fmt.Errorf("the Secret's serviceAccountKey is an RSA key of more than %d bits: use one that Google made", maxKeyBits)
		}
	}
	return nil
}
