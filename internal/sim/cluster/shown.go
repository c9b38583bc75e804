package cluster

import (
	"encoding/json"
	"net"
	"net/http"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// A rollout lists a large cluster every few seconds, and encoding all of it each time would take most of a rehearsal.
// So an object is encoded once, and lists share those bytes until it changes.

// apiObject is a pointer to one of Kubernetes' types.
type apiObject interface {
	runtime.Object
	metav1.Object
	Marshal() ([]byte, error)
}

// shown is an object, with the form that it had when it was shown to a caller.
type shown struct {
	object apiObject
	// item is the object in protobuf, as a field of a list.
	item []byte
}

// payloadField holds the items in a list, and the list in the envelope that names its kind.
const payloadField = 2

// payloadHead is what comes before a payload of that size.
func payloadHead(size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, payloadField, protowire.BytesType), uint64(size))
}

func marshal(object interface{ Marshal() ([]byte, error) }) []byte {
	data, err := object.Marshal()
	utilruntime.Must(err)
	return data
}

func show(object apiObject) shown {
	data := marshal(object)
	return shown{object, slices.Concat(payloadHead(len(data)), data)}
}

// of shows the object, unless s holds it already. Whoever changes the object has to clear s.
func (s *shown) of(object apiObject) shown {
	if s.object != object {
		*s = show(object)
	}
	return *s
}

// encodeList writes a list in protobuf if the caller prefers that, and otherwise in JSON.
func encodeList(r *http.Request, kind runtime.TypeMeta, meta metav1.ListMeta, items []shown) answer {
	if !wantsProtobuf(r) {
		return listInJSON(kind, meta, items)
	}
	metadata := marshal(&metav1.List{ListMeta: meta})
	body, size := make(net.Buffers, 1, 1+len(items)), len(metadata)
	for _, one := range items {
		body, size = append(body, one.item), size+len(one.item)
	}
	body[0] = slices.Concat([]byte("k8s\x00"), marshal(&runtime.Unknown{TypeMeta: kind}), payloadHead(size), metadata)
	return answer{runtime.ContentTypeProtobuf, body}
}

func listInJSON(kind runtime.TypeMeta, meta metav1.ListMeta, items []shown) answer {
	list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: kind.APIVersion, Kind: kind.Kind}, ListMeta: meta}
	for _, one := range items {
		list.Items = append(list.Items, runtime.RawExtension{Object: one.object})
	}
	body, err := json.Marshal(list)
	utilruntime.Must(err)
	return answer{runtime.ContentTypeJSON, net.Buffers{body}}
}
