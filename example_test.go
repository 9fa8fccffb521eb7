package plabatch_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"plabatch"
)

var orders = arrow.NewSchema([]arrow.Field{
	{Name: "store", Type: arrow.BinaryTypes.String},
	{Name: "days_away", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	{Name: "churned", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
}, nil)

func records(text string) arrow.RecordBatch {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, orders, strings.NewReader(text))
	if err != nil {
		log.Fatal(err)
	}
	return batch
}

func readerOf(batches ...arrow.RecordBatch) array.RecordReader {
	reader, err := array.NewRecordReader(batches[0].Schema(), batches)
	if err != nil {
		log.Fatal(err)
	}
	return reader
}

var history = records(`[
	{"store": "north", "days_away": 2, "churned": false}, {"store": "north", "days_away": 9, "churned": false},
	{"store": "north", "days_away": 20, "churned": true}, {"store": "north", "days_away": 31, "churned": true},
	{"store": "south", "days_away": 30, "churned": false}, {"store": "south", "days_away": 45, "churned": false},
	{"store": "south", "days_away": 70, "churned": true}, {"store": "south", "days_away": 88, "churned": true}]`)

var byStore = plabatch.Options{Labels: []string{"churned"}, By: []string{"store"}}

func Example() {
	ctx := context.Background()
	options := plabatch.Options{Labels: []string{"churned"}, By: []string{"store"}}
	models, summary, err := plabatch.Train(ctx, readerOf(history), options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(summary.Verdicts["separable"], "of", summary.Models, "models are separable")

	today := records(`[{"store": "north", "days_away": 35}, {"store": "south", "days_away": 35}]`)
	predictions, err := models.Predict(ctx, today, plabatch.PredictOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(predictions.ColumnName(0), predictions.Column(0))
	// Output:
	// 2 of 2 models are separable
	// churned_prediction [true false]
}

func ExampleLoad() {
	ctx := context.Background()
	trained, _, err := plabatch.Train(ctx, readerOf(history), byStore)
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if _, err := trained.WriteTo(&file); err != nil {
		log.Fatal(err)
	}

	models, err := plabatch.Load(bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		log.Fatal(err)
	}
	metrics, err := models.Evaluate(ctx, readerOf(history))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(metrics[0].Label, *metrics[0].Accuracy, "on", metrics[0].Rows, "rows")
	// Output: churned 1 on 8 rows
}

func ExampleCode() {
	_, _, err := plabatch.Train(context.Background(), readerOf(history), plabatch.Options{Labels: []string{"churned"}, Folds: 1})
	fmt.Println(errors.Is(err, plabatch.ErrInvalidOptions))
	// Output: true
}
