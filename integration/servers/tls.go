package servers

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// A Certificate is a throwaway identity for 127.0.0.1 and localhost, good for
// servers and clients, and the authority that signed it. Its PEM files go away
// with the process, and servers that run unprivileged can read them.
type Certificate struct {
	// CAFile is the authority, CertFile the certificate and KeyFile its key.
	CAFile, CertFile, KeyFile string
	// PairFile holds both the certificate and its key.
	PairFile string
	// Client trusts only the authority and presents the certificate.
	Client *tls.Config
}

// NewCertificate makes a new authority and a certificate from it, whose common
// name is [User].
func NewCertificate() (*Certificate, error) {
	dir, err := tempDir("tls")
	if err != nil {
		return nil, err
	}
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	leaf, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: User},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(leaf.PrivateKey)
	if err != nil {
		return nil, err
	}
	var errs []error
	write := func(name string, blocks ...*pem.Block) string {
		var text []byte
		for _, b := range blocks {
			text = append(text, pem.EncodeToMemory(b)...)
		}
		path := filepath.Join(dir, name)
		errs = append(errs, os.WriteFile(path, text, 0o600))
		return path
	}
	certBlock := &pem.Block{Type: "CERTIFICATE", Bytes: leaf.Leaf.Raw}
	keyBlock := &pem.Block{Type: "PRIVATE KEY", Bytes: key}
	c := &Certificate{
		CAFile:   write("ca.pem", &pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}),
		CertFile: write("cert.pem", certBlock),
		KeyFile:  write("key.pem", keyBlock),
		PairFile: write("pair.pem", certBlock, keyBlock),
		Client:   &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{*leaf}},
	}
	c.Client.RootCAs.AddCert(ca.Leaf)
	return c, errors.Join(append(errs, handOver(dir))...)
}

// issue makes a key and its certificate, signed by ca or, if that is nil, by itself.
func issue(template *x509.Certificate, ca *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
