package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// rawPage is a page of a list, with its items as the API server has encoded them.
type rawPage struct {
	runtime.TypeMeta
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
	protobuf bool
}

// protobufMagic starts every answer of Kubernetes in protobuf.
const protobufMagic = "k8s\x00"

// rawPage reads a page into the buffer. Its items are valid until the buffer is used again.
func (c *Client) rawPage(ctx context.Context, group, resource, next string, buffer *bytes.Buffer) (page rawPage, err error) {
	answer, err := c.pageRequest(group, resource, "", next).Stream(ctx)
	if err != nil {
		return page, err
	}
	defer answer.Close()
	buffer.Reset()
	if _, err := buffer.ReadFrom(answer); err != nil {
		return page, err
	}
	body := buffer.Bytes()
	if body, page.protobuf = bytes.CutPrefix(body, []byte(protobufMagic)); page.protobuf {
		err = split(body, &page.TypeMeta, func(list []byte) error { return split(list, &page.Metadata, page.add) })
	} else {
		err = json.Unmarshal(body, &page)
	}
	if err == nil && !strings.EqualFold(page.Kind, strings.TrimSuffix(resource, "s")+"List") {
		err = fmt.Errorf("the answer is of the kind %q, and no list of %s; check the API server's address", page.Kind, resource)
	}
	return page, err
}

func (p *rawPage) add(item []byte) error {
	p.Items = append(p.Items, item)
	return nil
}

// message is a pointer to a type that protobuf can hold.
type message interface{ Unmarshal(protobuf []byte) error }

// split reads a protobuf message that has a head and payloads, and copies none of the payloads.
// An answer has its kind and the list, and the list has its metadata and the items.
func split(data []byte, head message, use func(payload []byte) error) (err error) {
	const headField, payloadField = 1, 2
	for len(data) > 0 && err == nil {
		field, _, length := protowire.ConsumeField(data)
		if length < 0 {
			return protowire.ParseError(length)
		}
		value, _ := protowire.ConsumeBytes(data[protowire.SizeTag(field):length])
		switch data = data[length:]; field {
		case headField:
			err = head.Unmarshal(value)
		case payloadField:
			err = use(value)
		}
	}
	return err
}

func (p *rawPage) decode(item []byte, into message) error {
	if p.protobuf {
		return into.Unmarshal(item)
	}
	return json.Unmarshal(item, into)
}
