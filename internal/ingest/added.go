package ingest

import "plabatch/internal/ingest/columnar"

// addAbsentColumns gives each file of a Delta table the columns that only its other files have. They were
// added after it was written, and the protocol says that they are null in it.
func addAbsentColumns(sources []*source) {
	type tableSchema struct {
		table  string
		schema *columnar.Schema
	}
	type widened struct {
		schema *columnar.Schema
		names  *nameIndex
	}
	fields := map[string][]columnar.Field{}
	listed := map[[2]string]bool{}
	schemas := map[tableSchema]*widened{}
	var inTables []*source
	for _, s := range sources {
		if s.DeltaTable == "" || !s.usable() {
			continue
		}
		inTables = append(inTables, s)
		key := tableSchema{s.DeltaTable, s.layout.Schema}
		if _, seen := schemas[key]; seen {
			continue
		}
		schemas[key] = nil
		for _, field := range s.layout.Fields {
			if name := [2]string{key.table, fold(field.Name)}; !listed[name] {
				listed[name], fields[key.table] = true, append(fields[key.table], field)
			}
		}
	}
	for _, s := range inTables {
		key := tableSchema{s.DeltaTable, s.layout.Schema}
		if schemas[key] == nil {
			var absent []columnar.Field
			for _, field := range fields[key.table] {
				if s.matches(field.Name) == nil {
					absent = append(absent, field)
				}
			}
			schema := key.schema.WithAbsent(absent)
			schemas[key] = &widened{schema, newNameIndex(schema.Fields)}
		}
		s.layout.Schema, s.names = schemas[key].schema, schemas[key].names
	}
}
