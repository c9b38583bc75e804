package fleet

import "strings"

// Match is what is known of an instance's node.
type Match struct {
	// Node is nil if no node belongs to the instance beyond doubt.
	Node *Node
	// Doubtful holds the nodes that might, when the choice is ambiguous.
	Doubtful []*Node
}

// MatchNodes finds each instance's node, and returns the matches by VMID.
//
// A node with an Azure provider ID belongs to the instance that it names and to no other.
// Any other node belongs by a computer name that only one instance has.
func MatchNodes(instances []Instance, nodes []Node) map[string]Match {
	byID, byName := make(map[string][]*Node, len(nodes)), map[string][]*Node{}
	for i := range nodes {
		node := &nodes[i]
		if id, ok := strings.CutPrefix(strings.ToLower(node.ProviderID), "azure://"); ok {
			id = strings.TrimLeft(id, "/")
			byID[id] = append(byID[id], node)
		} else {
			name := hostName(node.Name)
			byName[name] = append(byName[name], node)
		}
	}
	bearers := make(map[string]int, len(instances))
	for _, instance := range instances {
		bearers[hostName(instance.ComputerName)]++
	}

	matches := make(map[string]Match, len(instances))
	for _, instance := range instances {
		found, shared := byID[instance.Key()[1:]], false
		if name := hostName(instance.ComputerName); len(found) == 0 {
			found, shared = byName[name], bearers[name] > 1
		}
		if len(found) == 1 && !shared {
			matches[instance.VMID] = Match{Node: found[0]}
		} else {
			matches[instance.VMID] = Match{Doubtful: found}
		}
	}
	return matches
}

// hostName drops the domain, with which some kubelets register.
func hostName(name string) string {
	host, _, _ := strings.Cut(strings.ToLower(name), ".")
	return host
}
