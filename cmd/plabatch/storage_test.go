package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"plabatch/internal/diagnose/finding"

	"github.com/apache/arrow-go/v18/arrow/ipc"
)

func TestOnlyLiveFilesOfADeltaTableAreTrainedOn(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.MkdirAll("t/_delta_log", 0o777))
	writeTable(t, "t/old.parquet", values("x", -1.0, 1, 2), values("label", true, false, false))
	writeTable(t, "t/new.parquet", values("x", -1.0, 1), values("label", false, true))
	writeFile(t, "t/_delta_log/00000000000000000000.json", `{"protocol":{"minReaderVersion":1}}
{"metaData":{"schemaString":"{\"fields\":[{\"name\":\"x\",\"type\":\"double\"},{\"name\":\"label\",\"type\":\"boolean\"}]}"}}
{"add":{"path":"old.parquet"}}`)
	writeFile(t, "t/_delta_log/00000000000000000001.json", `{"remove":{"path":"old.parquet"}}
{"add":{"path":"new.parquet"}}`)
	for _, input := range []string{"t", "t/*.parquet"} {
		if models := trained(t, input); len(models) != 1 || models[0].Rows != 2 {
			t.Errorf("%s: got %+v", input, models[0])
		}
	}
	fails(t, exitError, finding.InvalidOptions, "train t/new.parquet t/old.parquet", "old.parquet", "Delta")
	runLine(t, 0, "train t --out t/models.parquet")
	runLine(t, 0, "audit t/models.parquet t")
}

func TestNullPartitionIsNoClass(t *testing.T) {
	t.Chdir(t.TempDir())
	for i, folder := range []string{"in/_day=0/label=no", "in/_day=0/label=yes", "in/_day=1/label=NULL"} {
		check(t, os.MkdirAll(folder, 0o777))
		writeTable(t, folder+"/p.arrows", values("x", float64(i), float64(i)+0.5))
	}
	if models := trained(t, "in"); len(models) != 1 || models[0].Rows != 4 {
		t.Errorf("got %d models, the first of %d rows", len(models), models[0].Rows)
	}
}

func TestNamesThatAreNotUTF8ReadBack(t *testing.T) {
	t.Chdir(t.TempDir())
	if os.MkdirAll("in/r\xe9gion=\xeele", 0o777) != nil {
		t.Skip("the file system takes only UTF-8 names")
	}
	writeTable(t, "in/r\xe9gion=\xeele/caf\xe9.parquet", values("x", -1.0, 1), values("label", false, true))
	for flag, want := range map[string]string{"--per-file": `xe9.parquet`, "--by=r%E9gion": "EEle"} {
		runLine(t, 0, "train in --force --out models.parquet "+flag)
		runLine(t, 0, "audit models.parquet in")
		runLine(t, 0, "predict models.parquet in --out predictions.parquet")
		if shown, _ := runLine(t, 0, "show models.parquet"); !strings.Contains(shown, want) {
			t.Errorf("%s: show printed %s", flag, shown)
		}
	}
}

func TestArrowStreamOnS3TakesFewRequests(t *testing.T) {
	t.Chdir(t.TempDir())
	writePoints(t, "batch.arrows", points(1, 500, 3, 2))
	batches, err := ipc.NewReader(strings.NewReader(readFile(t, "batch.arrows")))
	check(t, err)
	batch, err := batches.Read()
	check(t, err)
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(batch.Schema()))
	for range 200 {
		check(t, writer.Write(batch))
	}
	check(t, writer.Close())

	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		time.Sleep(20 * time.Millisecond)
		if r.URL.Path != "/bucket/points.arrows" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(stream.Bytes()))
	}))
	defer server.Close()
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_S3": server.URL, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
		"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	models := trained(t, "s3://bucket/points.arrows --epochs 1 --prove off")
	t.Logf("%d bytes took %d requests", stream.Len(), requests.Load())
	if models[0].Rows != 100_000 || requests.Load() > 20 {
		t.Errorf("read %d rows, in %d requests", models[0].Rows, requests.Load())
	}
}
