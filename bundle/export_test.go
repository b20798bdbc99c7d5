package bundle

// FleetYAML lets a test list the keys of fleet.yaml.
type FleetYAML = fleetYAML
