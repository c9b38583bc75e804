package rig

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"

	"scaleroll/internal/config"
	"scaleroll/internal/sim/host"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/store"
)

// Azurite is an empty storage account.
type Azurite struct {
	Connection string
	Store      store.Store
}

// StartAzurite starts one, which ends with the test.
func StartAzurite(t *testing.T) Azurite {
	t.Helper()
	blob, queue, table := Port(t), Port(t), Port(t)
	s := start(t, "node", Need(t, "SCALEROLL_AZURITE"), "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent",
		"--blobHost", "127.0.0.1", "--queueHost", "127.0.0.1", "--tableHost", "127.0.0.1",
		"--blobPort", fmt.Sprint(blob), "--queuePort", fmt.Sprint(queue), "--tablePort", fmt.Sprint(table))
	s.await(t, "Azurite", func() bool {
		return bytes.Contains(Must(os.ReadFile(s.log))(t), []byte("Table service is successfully"))
	})

	account := store.Account{
		Name: config.DevelopmentAccount, Key: config.DevelopmentKey,
		TableEndpoint: fmt.Sprintf("http://127.0.0.1:%d/%s", table, config.DevelopmentAccount),
		QueueEndpoint: fmt.Sprintf("http://127.0.0.1:%d/%s", queue, config.DevelopmentAccount),
	}
	return Azurite{Connection: scenario.AzuriteConnection(blob, queue, table), Store: Must(store.Open(account, nil, azcore.ClientOptions{}))(t)}
}

// Queues returns the function by which a host opens the queues of an account.
func Queues(connection string) (func(name string) host.Queue, error) {
	service, err := azqueue.NewServiceClientFromConnectionString(connection, nil)
	return func(name string) host.Queue { return host.StorageQueue{Client: service.NewQueueClient(name)} }, err
}
