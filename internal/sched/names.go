package sched

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// mostQuoted is how many names a message lists.
const mostQuoted = 10

// names is the least few of count names. It is safe for concurrent use.
type names struct {
	mutex sync.Mutex
	least []string
	count int
}

func (n *names) add(name string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.count++
	at, _ := slices.BinarySearch(n.least, name)
	n.least = slices.Insert(n.least, at, name)[:min(n.count, mostQuoted)]
}

func quoted(names []string) string { return quotedOf(names, len(names)) }

// quotedOf lists the first few of count names.
func quotedOf(names []string, count int) string {
	shown := slices.Clone(names[:min(len(names), mostQuoted)])
	for i, name := range shown {
		shown[i] = strconv.Quote(name)
	}
	if count > mostQuoted {
		shown = append(shown, fmt.Sprintf("and %d more", count-mostQuoted))
	}
	return strings.Join(shown, ", ")
}
