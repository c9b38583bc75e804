package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"scaleroll/internal/azure"
	"scaleroll/internal/fleet"
)

// azureTable is a Table in Table Storage. It makes no transaction and no upsert:
// aztables hides the status of the one, and ignores the ETag of the other.
type azureTable struct{ client *aztables.Client }

func (t azureTable) Get(ctx context.Context, key Key) (Entity, error) {
	var response aztables.GetEntityResponse
	err := t.do(ctx, "read "+key.String(), func() (err error) {
		response, err = t.client.GetEntity(ctx, key.Partition, key.Row, nil)
		return err
	})
	if fleet.IsKind(err, fleet.NotFound) && fleet.AsFailure(err).Code == string(aztables.ResourceNotFound) {
		return Entity{Key: key}, nil
	}
	if err != nil {
		return Entity{}, err
	}
	entity, err := unmarshalEntity(response.Value)
	entity.ETag = string(response.ETag)
	return entity, err
}

func (t azureTable) List(ctx context.Context, after Key, limit int) ([]Entity, error) {
	// keyPart has escaped any quote.
	options := aztables.ListEntitiesOptions{Filter: new(fmt.Sprintf("PartitionKey eq '%s'", after.Partition))}
	if after.Row != "" {
		*options.Filter += fmt.Sprintf(" and RowKey gt '%s'", after.Row)
	}
	if limit > 0 {
		options.Top = new(int32(min(limit, 1000)))
	}

	var entities []Entity
	err := t.do(ctx, "list table rows "+after.Partition, func() error {
		// A page can be empty and still have a successor.
		for pager := t.client.NewListEntitiesPager(&options); pager.More() && (limit == 0 || len(entities) < limit); {
			page, err := pager.NextPage(ctx)
			if err != nil {
				return err
			}
			for _, raw := range page.Entities {
				entity, err := unmarshalEntity(raw)
				if err != nil {
					return err
				}
				entities = append(entities, entity)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if limit > 0 {
		entities = entities[:min(limit, len(entities))]
	}
	return entities, nil
}

func (t azureTable) Put(ctx context.Context, entity Entity) (string, error) {
	raw, err := marshalEntity(entity)
	if err != nil {
		return "", err
	}
	var etag azcore.ETag
	err = t.do(ctx, "write "+entity.String(), func() error {
		if entity.ETag == "" {
			response, err := t.client.AddEntity(ctx, raw, nil)
			etag = response.ETag
			return err
		}
		options := aztables.UpdateEntityOptions{IfMatch: new(azcore.ETag(entity.ETag)), UpdateMode: aztables.UpdateModeReplace}
		response, err := t.client.UpdateEntity(ctx, raw, &options)
		etag = response.ETag
		return err
	})
	return string(etag), goneIsConflict(err)
}

func (t azureTable) Delete(ctx context.Context, key Key, etag string) error {
	return goneIsConflict(t.do(ctx, "delete "+key.String(), func() error {
		_, err := t.client.DeleteEntity(ctx, key.Partition, key.Row, &aztables.DeleteEntityOptions{IfMatch: new(azcore.ETag(etag))})
		return err
	}))
}

// do makes the call, and if the table is missing creates it and makes the call again.
func (t azureTable) do(ctx context.Context, doing string, call func() error) error {
	err := azure.Classify(doing, call())
	if err == nil || fleet.AsFailure(err).Code != string(aztables.TableNotFound) {
		return notBusy(err)
	}
	_, err = t.client.CreateTable(ctx, nil)
	if err = azure.Classify("create the table", err); err != nil && fleet.AsFailure(err).Code != string(aztables.TableAlreadyExists) {
		return notBusy(err)
	}
	return notBusy(azure.Classify(doing, call()))
}

// notBusy keeps a table that is being deleted, which answers 409 too, from passing for another writer.
func notBusy(err error) error {
	if failure := fleet.AsFailure(err); failure != nil && failure.Code == string(aztables.TableBeingDeleted) {
		failure.Kind = fleet.Throttled
	}
	return err
}

// goneIsConflict is for conditional writes: an entity that was deleted no longer has the ETag either.
func goneIsConflict(err error) error {
	if failure := fleet.AsFailure(err); failure != nil && failure.Code == string(aztables.ResourceNotFound) {
		failure.Kind = fleet.Conflict
	}
	return err
}

// maxProperty keeps a string property within Azure's 32,768 characters.
const maxProperty = 32_000

// dataProperty names the properties over which Entity.Data is spread: Data, Data1, Data2 and so on.
func dataProperty(i int) string { return "Data" + strings.TrimPrefix(strconv.Itoa(i), "0") }

func marshalEntity(entity Entity) ([]byte, error) {
	properties := map[string]any{"PartitionKey": entity.Partition, "RowKey": entity.Row, "Format": entity.Format}
	for i, part := range slices.Collect(slices.Chunk([]byte(entity.Data), maxProperty)) {
		properties[dataProperty(i)] = string(part)
	}
	return json.Marshal(properties)
}

// unmarshalEntity leaves a property of the wrong type empty, which decode then reports as damage.
func unmarshalEntity(raw []byte) (Entity, error) {
	var stored aztables.EDMEntity
	if err := json.Unmarshal(raw, &stored); err != nil {
		return Entity{}, fmt.Errorf("decode a table row: %w", err)
	}
	format, _ := stored.Properties["Format"].(int32)
	entity := Entity{Key: Key{stored.PartitionKey, stored.RowKey}, ETag: stored.ETag, Format: int(format)}
	for i := 0; ; i++ {
		part, ok := stored.Properties[dataProperty(i)].(string)
		if !ok {
			return entity, nil
		}
		entity.Data += part
	}
}
