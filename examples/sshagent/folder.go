package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
)

// marker starts each file, followed by the user's id. That is all that an absent account
// names, and it tells this agent's files from any others.
const marker = "# lethe user "

// apply changes the folder. If changes is the whole feed, any other user's file goes too.
// Whatever fails, the rest is done: one account must not keep another from being removed.
func apply(dir string, changes []account, whole bool) (failures error) {
	folder, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	owners, err := readOwners(folder)
	if err != nil {
		return err
	}
	latest := map[string]account{}
	for _, change := range changes {
		latest[change.User] = change
	}
	for name, user := range maps.Clone(owners) {
		if wanted, changed := latest[user]; user != "" && (changed || whole) && (wanted.State != "present" || wanted.Name != name) {
			failures = errors.Join(failures, folder.Remove(name))
			delete(owners, name)
		}
	}
	for _, wanted := range latest {
		if user, exists := owners[wanted.Name]; exists && user == "" {
			failures = errors.Join(failures, fmt.Errorf("the file of user %s is there already, and is not this agent's", wanted.User))
		} else if wanted.State == "present" {
			failures = errors.Join(failures, write(folder, wanted))
		}
	}
	return errors.Join(failures, syncFolder(folder))
}

// readOwners returns the user of each file, or "" for one that is not this agent's.
func readOwners(folder *os.Root) (map[string]string, error) {
	entries, err := os.ReadDir(folder.Name())
	owners := map[string]string{}
	for _, entry := range entries {
		if owners[entry.Name()] = ""; !entry.Type().IsRegular() {
			continue
		}
		content, err := folder.ReadFile(entry.Name())
		if err != nil {
			return nil, err
		}
		if rest, isOurs := strings.CutPrefix(string(content), marker); isOurs {
			owners[entry.Name()], _, _ = strings.Cut(rest, "\n")
		}
	}
	return owners, err
}

// write replaces a file in one step. No account's name starts with a dot.
func write(folder *os.Root, wanted account) error {
	file, err := folder.OpenFile(".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, strings.Join(append([]string{marker + wanted.User}, wanted.SSHKeys...), "\n"))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return folder.Rename(".new", wanted.Name)
}

// syncFolder makes removals last, before they are acknowledged.
func syncFolder(folder *os.Root) error {
	file, err := folder.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
