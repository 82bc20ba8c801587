#ifndef TPCD_DAEMON_COMMANDS_COMMANDS_H
#define TPCD_DAEMON_COMMANDS_COMMANDS_H

#include "daemon/log.h"
#include "daemon/options.h"

extern const tpcd_command tpcd_serve_command, tpcd_reco_command, tpcd_sim_command,
    tpcd_replay_command, tpcd_tail_command, tpcd_stats_command, tpcd_config_command,
    tpcd_selftest_command;

#endif
