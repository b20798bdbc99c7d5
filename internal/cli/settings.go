package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// loadSettings gives each flag that is not on the command line its value from the environment or the config file.
func loadSettings(cmd *cobra.Command) error {
	v := viper.New()
	v.SetEnvPrefix("plumbline")
	v.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	v.AutomaticEnv()
	if err := v.BindPFlag("config", cmd.Flags().Lookup("config")); err != nil {
		return err
	}
	file := v.GetString("config")
	locate := func(string) string { return file }
	if file != "" {
		document, err := readConfig(v, file)
		if err != nil {
			return err
		}
		if document != nil {
			locate = func(key string) string { return yamlfile.Position(file, document.Line(key)) }
		}
		for _, key := range slices.Sorted(slices.Values(v.AllKeys())) {
			if name, _, nested := strings.Cut(key, "."); !hasFlag(cmd.Root(), name) {
				return fmt.Errorf("%s: %q is not the name of a flag", locate(name), name)
			} else if nested {
				return fmt.Errorf("%s: %s must be a value or a list, such as [key=value], and not a map", locate(name), name)
			}
		}
	}
	var failures []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || flag.Name == "help" || !v.IsSet(flag.Name) {
			return
		}
		if err := set(cmd.Flags(), flag, v.Get(flag.Name)); err != nil {
			where := "PLUMBLINE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			if os.Getenv(where) == "" {
				where = locate(flag.Name)
			}
			failures = append(failures, fmt.Errorf("%s: %w", where, err))
		}
	})
	return errors.Join(failures...)
}

// readConfig reads the file into v. The document, which knows the keys' lines, is nil for TOML.
func readConfig(v *viper.Viper, file string) (*yamlfile.Document, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	if strings.EqualFold(filepath.Ext(file), ".toml") {
		if data, err = yamlfile.Text(file, data); err != nil {
			return nil, err
		}
		v.SetConfigType("toml")
		if err := v.ReadConfig(bytes.NewReader(data)); err != nil {
			line := 0
			if located := (interface{ Position() (row, column int) })(nil); errors.As(err, &located) {
				line, _ = located.Position()
			}
			return nil, yamlfile.Errorf(file, line, "invalid TOML: %w", cmp.Or(errors.Unwrap(err), err))
		}
		return nil, nil
	}
	document, err := yamlfile.ParseOne(file, data)
	if err != nil {
		return nil, err
	}
	value, err := document.Value()
	if err != nil {
		return nil, err
	}
	settings, isMap := value.(map[string]any)
	if !isMap {
		return nil, document.Errorf(nil, "the file must map the names of flags to values, and holds %s", yamlfile.Describe(value))
	}
	return document, v.MergeConfigMap(settings)
}

// set gives a flag the value of a variable, or of a key in the config file.
func set(flags *pflag.FlagSet, flag *pflag.Flag, setting any) error {
	_, repeatable := flag.Value.(pflag.SliceValue)
	values, isList := setting.([]any)
	switch text, isText := setting.(string); {
	case isList && !repeatable:
		return fmt.Errorf("%s must be one value, and not a list", flag.Name)
	case isText && repeatable:
		for item := range strings.SplitSeq(text, ",") {
			values = append(values, item)
		}
	case isText && !strings.HasPrefix(flag.Value.Type(), "string"): // A Secret that was made from a file keeps its line break.
		values = []any{strings.TrimSpace(text)}
	case !isList:
		values = []any{setting}
	}
	for _, value := range values {
		// The parser has already turned a tag such as 1.10 into 1.1.
		if _, isText := value.(string); !isText && strings.HasPrefix(flag.Value.Type(), "string") {
			return fmt.Errorf("%s must be text; put its value in quotes", flag.Name)
		}
		if err := flags.Set(flag.Name, fmt.Sprint(value)); err != nil {
			return err
		}
	}
	return nil
}

// hasFlag looks at every command, so that one file can serve them all.
func hasFlag(cmd *cobra.Command, name string) bool {
	return cmd.Flag(name) != nil || slices.ContainsFunc(cmd.Commands(), func(sub *cobra.Command) bool { return hasFlag(sub, name) })
}

// pairs reads the values of a repeated key=value flag.
func pairs(flag string, values []string) (map[string]string, error) {
	result := map[string]string{}
	for _, pair := range values {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("--%s: %q is not key=value", flag, pair)
		}
		result[key] = value
	}
	return result, nil
}
