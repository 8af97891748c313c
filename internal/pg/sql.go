package pg

import "embed"

// The statements that are too long to read inside Go.
var (
	//go:embed sql/backlog.sql
	backlogSQL string
	//go:embed sql/catalogue.sql
	catalogueSQL string
	//go:embed sql/column.sql
	columnSQL string
	//go:embed sql/functions.sql
	functionsSQL string
	//go:embed sql/grants.sql
	grantsSQL string
	//go:embed sql/reads.sql
	readsSQL string
	//go:embed sql/record.sql
	recordSQL string

	// schemaFiles has a directory for each version of the schema, with the files
	// that make it from the version before. A released directory never changes.
	//
	//go:embed sql/schema
	schemaFiles embed.FS
)
