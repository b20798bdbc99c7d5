package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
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
	if file := v.GetString("config"); file != "" {
		v.SetConfigFile(file)
		if !slices.ContainsFunc([]string{".json", ".toml"}, func(ext string) bool { return strings.HasSuffix(file, ext) }) {
			v.SetConfigType("yaml")
		}
		if err := v.ReadInConfig(); err != nil {
			return fmt.Errorf("reading %s: %w", file, err)
		}
		for _, key := range v.AllKeys() {
			if name, _, nested := strings.Cut(key, "."); !hasFlag(cmd.Root(), name) {
				return fmt.Errorf("%s: %q is not the name of a flag", file, name)
			} else if nested {
				return fmt.Errorf("%s: %s must be a value or a list, such as [key=value], and not a map", file, name)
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
				where = v.ConfigFileUsed()
			}
			failures = append(failures, fmt.Errorf("%s: %w", where, err))
		}
	})
	return errors.Join(failures...)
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
