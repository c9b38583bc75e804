package store

import (
	"context"
	"encoding/base64"
	"math"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2/queueerror"

	"scaleroll/internal/azure"
)

// azureQueue is a Queue in Queue Storage.
type azureQueue struct{ client *azqueue.QueueClient }

func (q azureQueue) Send(ctx context.Context, message []byte, delay time.Duration) error {
	// The trigger expects base64, and the SDK does not encode. The delay is rounded up,
	// since a message that arrives before its cluster is due is dropped.
	text := base64.StdEncoding.EncodeToString(message)
	options := azqueue.EnqueueMessageOptions{VisibilityTimeout: new(int32(math.Ceil(delay.Seconds())))}
	_, err := q.client.EnqueueMessage(ctx, text, &options)
	if queueerror.HasCode(err, queueerror.QueueNotFound) {
		if _, err := q.client.Create(ctx, nil); err != nil && !queueerror.HasCode(err, queueerror.QueueAlreadyExists) {
			return azure.Classify("create the queue", err)
		}
		_, err = q.client.EnqueueMessage(ctx, text, &options)
	}
	return azure.Classify("send a queue message", err)
}
