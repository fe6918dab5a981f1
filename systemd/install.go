package systemd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const systemUnitDir = "/etc/systemd/system"

// FileName returns the name by which systemctl knows the unit.
func (u Unit) FileName() string { return u.Name + ".service" }

// Install writes the unit atomically into dir, or into its service manager's
// usual folder if dir is empty, and returns the file's path. Unless replace is
// set, a different file of that name is kept and the error is fs.ErrExist.
func (u Unit) Install(dir string, replace bool) (string, error) {
	text, err := u.Text()
	if err != nil {
		return "", err
	}
	if dir == "" {
		if dir, err = u.usualDir(); err != nil {
			return "", fmt.Errorf("cannot find the folder for user units: %w", err)
		}
	}
	return install(filepath.Join(dir, u.FileName()), text, replace)
}

// Install writes the drop-in as Unit.Install does a unit.
func (d DropIn) Install(dir string, replace bool) (string, error) {
	text, err := d.Text()
	if err != nil {
		return "", err
	}
	return install(filepath.Join(cmp.Or(dir, systemUnitDir), d.Name+".service.d", "fwdsupervisor.conf"), text, replace)
}

func install(path, text string, replace bool) (string, error) {
	if err := writeUnit(path, text, replace); err != nil {
		return "", fmt.Errorf("cannot install %s: %w", path, err)
	}
	return path, nil
}

func (u Unit) usualDir() (string, error) {
	if !u.User {
		return systemUnitDir, nil
	}
	config, err := os.UserConfigDir()
	return filepath.Join(config, "systemd", "user"), err
}

func writeUnit(path, text string, replace bool) error {
	if !replace {
		switch existing, err := os.ReadFile(path); {
		case err == nil && string(existing) == text:
			return nil
		case err == nil:
			return fmt.Errorf("%w with other contents", fs.ErrExist)
		case !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(text), 0o644)
}
