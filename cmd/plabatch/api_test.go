package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"plabatch"
)

func TestTheGoAPIGivesTheCommandsResults(t *testing.T) {
	t.Chdir(t.TempDir())
	writeAwkward(t, "records", points(1, 600, 5, 3))
	records := func() *ipc.Reader {
		reader, err := ipc.NewReader(strings.NewReader(readFile(t, "records")))
		check(t, err)
		return reader
	}
	features := []string{"x", "y"}
	for flags, options := range map[string]plabatch.Options{
		"--by shop --folds 3 --fallback 5":                            {By: []string{"shop"}, Folds: 3, Fallback: 5},
		"--basis relu --holdout 0.2 --seed 1,2":                       {Basis: "relu", Holdout: 0.2, Seeds: []int64{1, 2}},
		"--rule pocket --categorical shop --where y>0":                {Rule: "pocket", Categorical: []string{"shop"}, Where: []string{"y>0"}},
		"--epochs 3 --positive 1 --class-weight balanced --prove off": {Epochs: 3, Positive: new("1"), ClassWeight: "balanced", Prove: "off"},
	} {
		runLine(t, 0, "train records --force --features x,y --missing mean "+flags)
		options.Features, options.Missing = features, "mean"
		models, _, err := plabatch.Train(t.Context(), records(), options)
		check(t, err)
		var written strings.Builder
		if _, err = models.WriteTo(&written); err != nil || written.String() != readFile(t, "models.parquet") {
			t.Errorf("%s: the models files differ: %v", flags, err)
		}

		stream, _ := runLine(t, 0, "predict models.parquet records --out -")
		want, err := ipc.NewReader(strings.NewReader(stream))
		check(t, err)
		rows := records()
		if rows.Next(); !want.Next() {
			t.Fatal(want.Err())
		}
		if got, err := models.Predict(t.Context(), rows.RecordBatch(), plabatch.PredictOptions{}); err != nil || !array.RecordEqual(got, want.RecordBatch()) {
			t.Errorf("%s: the predictions differ: %v", flags, err)
		}

		evaluated, err := models.Evaluate(t.Context(), records())
		check(t, err)
		text, err := json.Marshal(evaluated)
		if printed, _ := runLine(t, 0, "evaluate models.parquet records --json"); err != nil || !strings.Contains(printed, string(text)) {
			t.Errorf("%s: got %s, want %s: %v", flags, text, printed, err)
		}
	}
}
