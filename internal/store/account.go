package store

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"
)

// The names of the table and the queue. The queue's stands in the step function's binding too.
const (
	TableName = "scaleroll"
	QueueName = "scaleroll-steps"
)

// Account is a storage account. Without a Key or a SAS, it is reached with the app's identity.
type Account struct {
	TableEndpoint, QueueEndpoint string
	Name, Key                    string
	SAS                          string
}

// ID names the store in the marks on nodes. It outlasts a lost table, and holds no secret.
func (a Account) ID() string {
	_, address, _ := strings.Cut(a.TableEndpoint, "://")
	return strings.ToLower(strings.TrimSuffix(address, "/"))
}

// Open returns the store in an account. It makes no call.
func Open(account Account, credential azcore.TokenCredential, options azcore.ClientOptions) (Store, error) {
	tableURL, tableErr := url.JoinPath(account.TableEndpoint, TableName)
	queueURL, queueErr := url.JoinPath(account.QueueEndpoint, QueueName)
	if err := cmp.Or(tableErr, queueErr); err != nil {
		return Store{}, err
	}
	tableOptions, queueOptions := &aztables.ClientOptions{ClientOptions: options}, &azqueue.ClientOptions{ClientOptions: options}

	var table *aztables.Client
	var queue *azqueue.QueueClient
	switch {
	case account.Key != "":
		tableKey, tableKeyErr := aztables.NewSharedKeyCredential(account.Name, account.Key)
		queueKey, queueKeyErr := azqueue.NewSharedKeyCredential(account.Name, account.Key)
		if cmp.Or(tableKeyErr, queueKeyErr) != nil {
			return Store{}, errors.New("AccountKey is not base64; copy the connection string again")
		}
		table, tableErr = aztables.NewClientWithSharedKey(tableURL, tableKey, tableOptions)
		queue, queueErr = azqueue.NewQueueClientWithSharedKeyCredential(queueURL, queueKey, queueOptions)
	case account.SAS != "":
		table, tableErr = aztables.NewClientWithNoCredential(tableURL+"?"+account.SAS, tableOptions)
		queue, queueErr = azqueue.NewQueueClientWithNoCredential(queueURL+"?"+account.SAS, queueOptions)
		if cmp.Or(tableErr, queueErr) != nil { // whose text would repeat the signature
			return Store{}, errors.New("SharedAccessSignature is not a URL query; copy the connection string again")
		}
	default:
		table, tableErr = aztables.NewClient(tableURL, credential, tableOptions)
		queue, queueErr = azqueue.NewQueueClient(queueURL, credential, queueOptions)
	}
	return Store{Table: azureTable{table}, Queue: azureQueue{queue}}, cmp.Or(tableErr, queueErr)
}
