#ifndef TPCD_DAEMON_COMMANDS_COMMANDS_H
#define TPCD_DAEMON_COMMANDS_COMMANDS_H

#include "command_list.h"
#include "daemon/base/log.h"
#include "daemon/base/options.h"

/* The build defines TPCD_COMMANDS(X), with an X for each source file in this folder. */
#define TPCD_DECLARE_COMMAND(name) extern const tpcd_command tpcd_##name##_command;
TPCD_COMMANDS(TPCD_DECLARE_COMMAND)

#endif
