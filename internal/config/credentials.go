package config

import (
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Placeholder marks a value that a new configuration leaves for the operator to fill in.
const Placeholder = "replace-me"

// Secrets yields each secret that the tenant names, with its key.
func (t *Tenant) Secrets() iter.Seq2[string, Secret] { return within[Secret](t) }

// Clients yields each OAuth client that the tenant names, with its key.
func (t *Tenant) Clients() iter.Seq2[string, Client] { return within[Client](t) }

// SecretFiles returns the files that hold the tenants' secrets and client certificates.
func (c *Config) SecretFiles() (paths []string) {
	for _, t := range c.Tenants {
		for _, secret := range t.Secrets() {
			paths = append(paths, secret.File)
		}
		for _, client := range t.Clients() {
			paths = append(paths, client.CertificateFile)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// CheckEventSecrets refuses two tenants whose secrets for business events have one value.
func (c *Config) CheckEventSecrets() error {
	owners := map[string]TenantID{}
	for _, id := range slices.Sorted(maps.Keys(c.Tenants)) {
		if events := c.Tenants[id].Events; events != nil {
			// One that cannot be read stops only the server, which alone needs it.
			secret, err := events.Secret.Reveal()
			if other, shared := owners[secret]; shared && err == nil {
				return fmt.Errorf("tenants %s and %s have the same events.secret, so either's ERP could post events as the other; give each its own, from `openssl rand -hex 32`", other, id)
			}
			owners[secret] = id
		}
	}
	return nil
}

// within finds values by their type, so that a new key cannot be forgotten. It
// yields them in the order of their keys.
func within[T any](t *Tenant) iter.Seq2[string, T] {
	found := map[string]T{}
	collect("", reflect.ValueOf(t), found)
	return func(yield func(string, T) bool) {
		for _, key := range slices.Sorted(maps.Keys(found)) {
			if !yield(key[1:], found[key]) {
				return
			}
		}
	}
}

func collect[T any](key string, v reflect.Value, found map[string]T) {
	switch v = reflect.Indirect(v); {
	case !v.IsValid() || v.IsZero():
	case v.Type() == reflect.TypeFor[T]():
		found[key] = v.Interface().(T)
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" {
				collect(key+"."+name, value, found)
			}
		}
	case v.Kind() == reflect.Map:
		for name, value := range v.Seq2() {
			collect(key+"."+name.String(), value, found)
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			collect(key+"["+strconv.Itoa(i)+"]", v.Index(i), found)
		}
	}
}
