package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"scaleroll/internal/store"
)

// The account that every Azurite serves. Its key is published, and guards nothing.
const (
	DevelopmentAccount = "devstoreaccount1"
	DevelopmentKey     = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// storage reads AzureWebJobsStorage in each of the forms that the Functions host accepts.
func (env environment) storage(suffix string) (store.Account, error) {
	const name = "AzureWebJobsStorage"
	account := store.Account{
		Name: env.get(name + "__accountName"), TableEndpoint: env.get(name + "__tableServiceUri"), QueueEndpoint: env.get(name + "__queueServiceUri"),
	}
	scheme := "https"
	fix := "set " + name + " to a connection string; or " + name + "__accountName; or both __tableServiceUri and __queueServiceUri"

	if text := env.get(name); text != "" {
		parts := map[string]string{}
		for part := range strings.SplitSeq(text, ";") {
			key, value, _ := strings.Cut(part, "=")
			parts[strings.ToLower(strings.TrimSpace(key))] = strings.TrimSpace(value)
		}
		account = store.Account{
			Name: parts["accountname"], Key: parts["accountkey"], SAS: strings.TrimPrefix(parts["sharedaccesssignature"], "?"),
			TableEndpoint: parts["tableendpoint"], QueueEndpoint: parts["queueendpoint"],
		}
		if strings.EqualFold(parts["usedevelopmentstorage"], "true") { // which neither SDK understands
			account = store.Account{
				Name: DevelopmentAccount, Key: DevelopmentKey,
				TableEndpoint: "http://127.0.0.1:10002/" + DevelopmentAccount, QueueEndpoint: "http://127.0.0.1:10001/" + DevelopmentAccount,
			}
		}
		if account.SAS == "" && (account.Name == "" || account.Key == "") {
			return account, errors.New(name + " has neither AccountName with AccountKey nor SharedAccessSignature; copy the whole connection string")
		}
		scheme, suffix = strings.ToLower(cmp.Or(parts["defaultendpointsprotocol"], scheme)), cmp.Or(parts["endpointsuffix"], suffix)
		fix = "give " + name + " a TableEndpoint and a QueueEndpoint, such as https://ACCOUNT.table." + suffix
	}

	if account.Name != "" {
		account.TableEndpoint = cmp.Or(account.TableEndpoint, fmt.Sprintf("%s://%s.table.%s", scheme, account.Name, suffix))
		account.QueueEndpoint = cmp.Or(account.QueueEndpoint, fmt.Sprintf("%s://%s.queue.%s", scheme, account.Name, suffix))
	}
	for _, endpoint := range []string{account.TableEndpoint, account.QueueEndpoint} {
		if address, err := url.Parse(endpoint); err != nil || address.Host == "" || address.RawQuery != "" {
			return account, errors.New("the storage account's table and queue addresses are missing or malformed; " + fix)
		}
	}
	return account, nil
}

func isDevelopment(account store.Account) bool {
	address, err := url.Parse(account.TableEndpoint)
	return strings.EqualFold(account.Name, DevelopmentAccount) || err == nil && isLoopback(address)
}
