package train

import (
	"context"

	"plabatch/internal/model"
	"plabatch/internal/sched"
	"plabatch/internal/sched/compute"
	"plabatch/internal/train/plan"
)

// Preview reads the input and plans a job's models, but neither trains nor writes.
func Preview(ctx context.Context, res compute.Resources, job Job) (*Summary, error) {
	r := &run{job: job, res: res, summary: new(Summary)}
	memory := res.Memory.NewArena()
	defer memory.Free()
	if err := r.makePlan(ctx, memory, nil); err != nil {
		return nil, err
	}
	err := sched.Run(ctx, res, r.plan, r.input, sched.Stages{
		Process: func(context.Context, sched.Chunk) error { return nil },
		Write: sched.OneByOne(func(c *plan.Classifier) error {
			r.summary.countRows(r.plan, c)
			for _, m := range c.Models {
				r.summary.Models++
				r.summary.Planned.Addf(m.Name, "%d rows", m.Rows)
				if m.Verdict == model.Failed {
					r.summary.Failed.Addf(m.Name, "%s", m.Message)
				}
			}
			return nil
		}),
	})
	if err != nil {
		return nil, err
	}
	return r.summary, r.completeSummary()
}
