package store

// The tests on S3 are in package store_test, since package s3 imports this one. They share these.
var (
	Check           = check
	Write           = write
	ListOne         = listOne
	ReadAll         = readAll
	ContentOf       = contentOf
	Describe        = describe
	SampleTree      = sampleTree
	CheckListings   = checkListings
	CheckPublishing = checkPublishing
	CheckTables     = checkTables
	Drafted         = drafted
	Produce         = produce
	Noise           = noise
	Ours            = ours
	Denied          = denied
	ErrSecretInURL  = errSecretInURL
)

const MinFetch = minFetch

// LimitCache sets the capacity of a remote file's cache, and returns a function that gives its size.
func LimitCache(f File, capacity int64) (size func() int64) {
	cache := f.content.(object).bucket.cache
	cache.capacity = capacity
	return func() int64 { return cache.bytes }
}

// unregistered is what opens a bucket before any test calls RegisterS3.
var unregistered = openS3
