package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/lethe/lethe"
	"github.com/lethe/lethe/sweep"
)

// sweepRules is a rules file. Its db is not connected yet.
type sweepRules struct {
	sweepDatabase
	db       *sweep.Database
	registry *sweep.Registry
	periods  map[string]time.Duration
}

func readSweepRules(path string) (*sweepRules, error) {
	top, err := readYAML(path)
	if err != nil {
		return nil, err
	}
	fields, err := top.fields("database", "batch_size", "classes", "tables")
	if err != nil {
		return nil, err
	}
	for _, key := range []string{"database", "tables"} {
		if _, given := fields[key]; !given {
			return nil, usagef("%s: the key %s is missing", path, key)
		}
	}
	rules := &sweepRules{db: &sweep.Database{}, periods: map[string]time.Duration{}}
	location, err := fields["database"].text()
	if err == nil {
		rules.sweepDatabase, err = parseSweepDatabase(location, filepath.Dir(path))
		err = fields["database"].blame(err)
	}
	if err = cmp.Or(err, rules.readBatchSize(fields["batch_size"]), fields["classes"].each(rules.readClass)); err != nil {
		return nil, err
	}
	return rules, fields["tables"].each(rules.readTable)
}

func (r *sweepRules) readBatchSize(entry yamlEntry) error {
	text, err := entry.text()
	if err != nil {
		return err
	}
	size, err := strconv.Atoi(strings.ReplaceAll(cmp.Or(text, strconv.Itoa(sweep.DefaultBatchSize)), "_", ""))
	if err != nil || size == 0 {
		return entry.blame(fmt.Errorf("write a whole number from 1 to %d", sweep.MaxBatchSize))
	}
	r.registry, err = sweep.New(sweep.Options{BatchSize: size})
	return entry.blame(err)
}

func (r *sweepRules) readClass(entry yamlEntry) error {
	text := "none"
	if !entry.isNull() {
		var err error
		if text, err = entry.text(); err != nil {
			return err
		}
	}
	period, err := lethe.ParsePeriod(text)
	r.periods[entry.key] = time.Duration(period)
	return entry.blame(cmp.Or(err, lethe.Retention{Keep: period}.Check()))
}

func (r *sweepRules) readTable(table yamlEntry) error {
	fields, err := table.fields("class", "ends_at", "or_else", "unit", "where", "blank", "goes_with", "exempt")
	if err != nil {
		return err
	}
	exempt, isExempt := fields["exempt"]
	parent, hasParent := fields["goes_with"]
	switch {
	case (isExempt || hasParent) && len(fields) > 1:
		return table.blame(errors.New("exempt and goes_with each stand alone"))
	case isExempt && exempt.isBoolean():
		return exempt.blame(errors.New("write the reason"))
	case isExempt && exempt.isBlank():
		return table.blame(r.registry.Exempt(table.key, ""))
	case isExempt:
		reason, err := exempt.text()
		return cmp.Or(err, table.blame(r.registry.Exempt(table.key, reason)))
	case hasParent:
		name, err := parent.text()
		return cmp.Or(err, table.blame(r.registry.GoesWith(table.key, name)))
	}

	rule := sweep.Rule{Table: table.key}
	var unit string
	var errs [6]error
	rule.Class, errs[0] = fields["class"].text()
	rule.EndsAt, errs[1] = fields["ends_at"].list()
	rule.OrElse, errs[2] = fields["or_else"].text()
	unit, errs[3] = fields["unit"].text()
	rule.Where, errs[4] = fields["where"].text()
	rule.Blank, errs[5] = fields["blank"].list()
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	if blank, given := fields["blank"]; given && rule.Blank == nil {
		return blank.blame(errors.New("name a column, or leave it out to delete the rows"))
	}
	rule.Unit = sweep.Unit(unit)
	period, known := r.periods[rule.Class]
	switch {
	case rule.Class == "":
		return table.blame(errors.New("give it class and ends_at, or goes_with, or exempt"))
	case !known:
		return fields["class"].blame(fmt.Errorf("%q is not listed under classes", rule.Class))
	}
	if err := r.registry.Register(r.db.Participant(rule), period); err != nil {
		return usagef("%s: %v", table.place(), err) // it names the table
	}
	return nil
}
