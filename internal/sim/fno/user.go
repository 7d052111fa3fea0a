package fno

import (
	"cmp"
	"slices"
	"strings"
)

// systemCompany exists in every environment and holds no business data.
const systemCompany = "dat"

// Identity is who a verified access token speaks for.
type Identity struct {
	ObjectID, ClientID string
	App                bool // A client-credentials token, which is mapped by ClientID.
}

// User is an F&O user and what its roles allow. In each list, "*" means all.
type User struct {
	ID              string
	ObjectID        string // The person in Entra.
	ClientID        string // The Entra application that runs as this user.
	PersonnelNumber string
	DefaultCompany  string   // "dat" when empty.
	Companies       []string // Those it may reach besides the default company.
	Read, Write     []string // Entity sets. Writing includes reading.
	Services        []string // Operations of the custom service contract, such as post_journal.
	Manager         string   // The user to whom the workflow sends what this one submits.
}

// signIn reports whether the token is valid, and the user it maps to, if any.
func (s *Server) signIn(token string) (*User, bool) {
	if s.isAdminToken(token) {
		s.store.mu.RLock()
		defer s.store.mu.RUnlock()
		all := []string{"*"}
		return &User{ID: "Admin", DefaultCompany: s.store.company, Companies: all, Write: all, Services: all}, true
	}
	if token == "" || s.opts.Authenticate == nil {
		return nil, false
	}
	id, err := s.opts.Authenticate(token)
	if err != nil {
		return nil, false
	}
	i := slices.IndexFunc(s.opts.Users, func(u User) bool {
		if id.App {
			return u.ClientID != "" && strings.EqualFold(u.ClientID, id.ClientID)
		}
		return u.ObjectID != "" && strings.EqualFold(u.ObjectID, id.ObjectID)
	})
	if i < 0 {
		return nil, true
	}
	return &s.opts.Users[i], true
}

func (u *User) company() string { return strings.ToLower(cmp.Or(u.DefaultCompany, systemCompany)) }

func (u *User) mayReach(company string) bool {
	return strings.EqualFold(company, u.company()) || lists(u.Companies, company)
}

func (u *User) mayRead(set *EntitySet) bool  { return lists(u.Read, set.Name) || u.mayWrite(set) }
func (u *User) mayWrite(set *EntitySet) bool { return lists(u.Write, set.Name) }

func lists(list []string, name string) bool {
	return slices.ContainsFunc(list, func(s string) bool { return s == "*" || strings.EqualFold(s, name) })
}
