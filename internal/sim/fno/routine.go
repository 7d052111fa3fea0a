package fno

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// A routine is X++ code with no contract: an action on one record, as SET/ACTION,
// or a service's operation. It keeps no receipts, so each request runs it again.
type routine struct {
	path string
	// members declares the parameters. A service takes them inside _request.
	members string
	writes  bool
	run     func(c *call, bound *record) (any, error)
}

func (r *routine) isService() bool { return strings.Count(r.path, "/") == 2 }

// resolveRoutine routes a path below the environment's root.
func (op *operation) resolveRoutine(path string) bool {
	name, isService := strings.CutPrefix(path, "/api/services/")
	if !isService {
		record, action, _ := strings.Cut(strings.TrimPrefix(path, "/data/"), ")/"+namespace+".")
		setName, key, _ := strings.Cut(record, "(")
		set, known := Lookup(setName)
		if !known || action == "" {
			return false
		}
		if op.key, known = parseKey(set, key); !known {
			return false
		}
		op.set, name = set, setName+"/"+action
	}
	i := slices.IndexFunc(routines, func(r *routine) bool { return r.path == name })
	if i < 0 || isService != routines[i].isService() {
		return false
	}
	if isService && op.method == http.MethodGet {
		op.resource, op.listing = listingResource, description("RebateRequest", "Object")
	} else {
		op.resource, op.routine = routineResource, routines[i]
	}
	return true
}

func (s *Server) runRoutine(op *operation) response {
	r := op.routine
	if r.writes && !op.user.mayWrite(cmp.Or(op.set, model().byName[agreementRelation.set])) {
		return (&failure{status: http.StatusForbidden, message: "Access denied to " + r.path + "."}).response()
	}
	var result any
	in, err := r.parse(op.body, op.set == nil)
	if err == nil {
		err = s.store.transact(func(tx *transaction) (err error) {
			c := s.newCall(tx, op, in)
			var bound *record
			if op.set == nil && !op.user.mayReach(c.company) {
				return thrown("User " + op.user.ID + " has no access to company " + c.company + ".")
			} else if op.set != nil {
				if bound = op.locate(tx.store); bound == nil {
					return &failure{status: http.StatusNotFound, message: "No resources were found when selecting for the action."}
				}
			}
			result, err = r.run(c, bound)
			return err
		})
	}
	t, isThrown := errors.AsType[thrown](err)
	switch {
	case isThrown && op.set != nil:
		return (&failure{http.StatusInternalServerError, "System.Reflection.TargetInvocationException", string(t)}).response()
	case err != nil:
		return errorResponse(err)
	case op.set == nil:
		return plainJSON(http.StatusOK, result.(Row))
	case result == nil:
		return response{status: http.StatusNoContent}
	default:
		return jsonResponse(http.StatusOK, Row{"@odata.context": s.opts.URL + "/data/$metadata#Edm.Decimal", "value": result})
	}
}

func (r *routine) parse(body []byte, wrapped bool) (values, error) {
	if wrapped {
		return parseRequest(body, r.members)
	}
	var sent Row
	if decodeJSON(body, &sent) != nil {
		return nil, badPayload("The body is not one JSON object.")
	}
	return parseMembers(sent, r.members)
}
