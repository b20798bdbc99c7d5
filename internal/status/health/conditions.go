package health

import "slices"

// meaning is what a sign says about an object's health.
type meaning int

const (
	fine meaning = iota
	underWay
	failed
)

// A reading interprets a condition by its name, on any kind of object.
type reading func(condition) meaning

// readiness reads the conditions that say whether an object works.
func readiness(c condition) meaning {
	holds := c.text("status") == "True"
	switch c.text("type") {
	case "Ready", "Available":
		if !holds {
			return underWay
		}
	case "Failed", "Stalled":
		if holds {
			return failed
		}
	}
	return fine
}

// steps are the conditions for which Fleet takes False as a failure, and Unknown as work under way.
var steps = []string{
	"AbleToScale", "Active", "AddonDeploy", "AgentDeployed", "BackingNamespaceCreated", "Built", "CertsGenerated",
	"ConfigOK", "Created", "CreatorMadeOwner", "DefaultNamespaceAssigned", "DefaultNetworkPolicyCreated",
	"DefaultProjectCreated", "Deployed", "DockerProvisioned", "Downloaded", "Drained", "Inactive",
	"InitialRolesPopulated", "Initialized", "Installed", "NodesCreated", "Pending", "PodScheduled", "Processed",
	"Provisioned", "Reconciled", "Refreshed", "Registered", "Removed", "RunCompleted", "Saved", "ScalingActive",
	"Updated", "Updating", "Upgraded", "Waiting", "etcd",
}

// goals are those that it waits for until they are True.
var goals = []string{"BootstrapReady", "Completed", "InfrastructureReady", "NodeHealthy"}

// progress reads the other conditions that Fleet knows.
func progress(c condition) meaning {
	name, value := c.text("type"), c.text("status")
	switch isStep := slices.Contains(steps, name); {
	case c.text("reason") == "Error", isStep && value == "False", name == "ReplicaFailure" && value == "True":
		return failed
	case isStep && value == "Unknown", slices.Contains(goals, name) && value != "True", name == "Reconciling" && value == "True":
		return underWay
	}
	return fine
}
