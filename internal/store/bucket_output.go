package store

import (
	"context"
	"os"
	"strings"
	"time"

	"plabatch/internal/sched/arena"
)

// bucketOutput is an object, replaced only if it has not changed since the claim.
type bucketOutput struct {
	bucket      *bucket
	key         string
	guard       overwriteCheck
	previous    File
	journalLock lock
}

func claimObject(ctx context.Context, name, key string, replaceable overwriteCheck) (*Output, error) {
	if key == "" || strings.HasSuffix(key, "/") {
		return nil, errFolder
	}
	b, err := openBucket(ctx, name)
	if err != nil {
		return nil, err
	}
	o := &bucketOutput{bucket: b, key: key, guard: replaceable}
	if o.previous, err = o.inspect(ctx, key); err != nil {
		return nil, err
	}
	if err := b.CheckWritable(ctx, key); err != nil {
		return nil, err
	}
	draft, err := o.create()
	if err != nil {
		return nil, err
	}
	draft.Close()
	output := &Output{destination: o, previous: o.previous}
	output.journal, o.journalLock = claimCachedJournal(b.Endpoint() + " " + b.root + key)
	return output, nil
}

// inspect returns the object at key, if there is one, or the reason not to replace it.
func (o *bucketOutput) inspect(ctx context.Context, key string) (File, error) {
	f, _, err := o.bucket.stat(ctx, o.bucket.root+key)
	// Without s3:ListBucket, a missing object is a 403. If it does exist, the conditional put fails.
	if err != nil && !denied(err) {
		return File{}, err
	}
	return f, o.guard.check(ctx, f)
}

func (o *bucketOutput) create() (*os.File, error) { return arena.ScratchFile() }

func (o *bucketOutput) publish(ctx context.Context, draft *os.File) error {
	if err := o.put(ctx, o.key, o.previous, draft); err != nil {
		return err
	}
	// The output is replaced, so the run has succeeded even if this cleanup fails.
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	if f, err := o.inspect(ctx, o.key+rejectedSuffix); err == nil && f.Remote() {
		_ = o.bucket.Delete(ctx, o.key+rejectedSuffix)
	}
	return nil
}

const cleanupTimeout = 6 * time.Second

func (o *bucketOutput) reject(ctx context.Context, draft *os.File) error {
	previous, err := o.inspect(ctx, o.key+rejectedSuffix)
	if err != nil {
		return err
	}
	return o.put(ctx, o.key+rejectedSuffix, previous, draft)
}

func (o *bucketOutput) put(ctx context.Context, key string, previous File, draft *os.File) error {
	old, _ := previous.content.(object)
	return o.bucket.Put(ctx, key, old.Object, draft)
}

func (o *bucketOutput) release() error { return o.journalLock.unlock() }
