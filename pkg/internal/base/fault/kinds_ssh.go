package fault

import "github.com/dozekube/dozekube/pkg/internal/base/i18n"

// Kinds from reaching a machine over SSH and changing it.
var (
	SSHUnreachable = Kind{"SSH_UNREACHABLE", ExitNode, i18n.Mark("Check the address and the network, and that the machine is on.")}
	SSHRefused     = Kind{"SSH_PORT_CLOSED", ExitNode, i18n.Mark("Check the port, and that sshd is running on the machine.")}
	SSHTimeout     = Kind{"SSH_TIMEOUT", ExitNode, i18n.Mark("Check that the port belongs to sshd, and that the machine is not overloaded.")}
	SSHLogin       = Kind{"SSH_LOGIN_REFUSED", ExitNode, i18n.Mark("Check the user name, and that the key is in that user's authorized_keys file.")}
	SSHKey         = Kind{"SSH_KEY_UNUSABLE", ExitUsage, i18n.Mark("Name a private key with --ssh-key, or add one to ssh-agent with: ssh-add")}
	SSHHostKey     = Kind{"SSH_HOST_KEY", ExitNode, i18n.Mark("Find out why first. If the key is right, make it the host's entry in known_hosts.")}
	SSHSudo        = Kind{"SSH_SUDO", ExitNode, i18n.Mark("Log in as root, or give the user a NOPASSWD rule for all commands in sudoers.")}
	SSHLost        = Kind{"SSH_CONNECTION_LOST", ExitNode, i18n.Mark("Run the command again to finish it.")}
	HostUnfit      = Kind{"HOST_UNFIT", ExitNode, i18n.Mark("Put these right and run the command again. Nothing was changed.")}
	FileTaken      = Kind{"NODE_FILE_TAKEN", ExitRefused, i18n.Mark("Move the file away, or disable the addon that owns it.")}
	Drain          = Kind{"DRAIN_FAILED", ExitGeneral, i18n.Mark("Run the command again with a longer --timeout, or with --force.")}
)
