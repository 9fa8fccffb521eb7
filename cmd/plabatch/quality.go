package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"plabatch/internal/metrics"
)

// printQuality gives the metrics of the first few labels, under the mean of them all if there are several.
func printQuality(to io.Writer, labels []metrics.Metrics, most int) {
	labels = slices.DeleteFunc(slices.Clone(labels), func(f metrics.Metrics) bool { return f.Accuracy == nil })
	if len(labels) == 1 {
		f := &labels[0]
		printRow(to, "accuracy", "%s on %s %s, against a baseline of %s", percent(*f.Accuracy), humanize.Comma(f.Rows), f.On.Rows(), percent(*f.Baseline))
		if details := qualityDetails(f); details != nil {
			printRow(to, "quality", "%s", strings.Join(details, "; "))
		}
		return
	}
	accuracy, baseline := metrics.Means(labels)
	if accuracy == nil {
		return
	}
	printRow(to, "accuracy", "%s on %s, against a baseline of %s (means of %s)",
		percent(*accuracy), labels[0].On.Rows(), percent(*baseline), count(len(labels), "label"))
	for _, f := range labels[:min(most, len(labels))] {
		details := append([]string{percent(*f.Accuracy) + " against " + percent(*f.Baseline)}, qualityDetails(&f)...)
		fmt.Fprintf(to, "  %s\n", printable(shortened(f.Label)+": "+strings.Join(details, "; ")))
	}
	if len(labels) > most {
		fmt.Fprintf(to, "  and %d more; --json has them all\n", len(labels)-most)
	}
}

func qualityDetails(f *metrics.Metrics) (details []string) {
	if f.AUC != nil {
		details = append(details, fmt.Sprintf("AUC %.3f", *f.AUC))
	}
	if f.AveragePrecision != nil {
		details = append(details, fmt.Sprintf("average precision %.3f", *f.AveragePrecision))
	}
	if f.GroupAUC != nil {
		details = append(details, fmt.Sprintf("mean AUC within groups %.3f", *f.GroupAUC))
	}
	if f.LogLoss != nil {
		details = append(details, fmt.Sprintf("log loss %.3f", *f.LogLoss))
	}
	if f.Positive != nil {
		class := slices.Index(f.Classes, *f.Positive)
		return append(details, fmt.Sprintf("precision %s and recall %s for %s",
			percent(f.Precision[class]), percent(f.Recall[class]), shortened(*f.Positive)))
	}
	var confused []string
	for _, mistake := range f.MostConfused(3) {
		confused = append(confused, fmt.Sprintf("%s as %s (%s)", shortened(f.Classes[mistake.True]), shortened(f.Classes[mistake.Predicted]), weighed(mistake.Weight)))
	}
	if confused != nil {
		details = append(details, "most confused: "+strings.Join(confused, ", "))
	}
	return details
}
