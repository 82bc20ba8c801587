#include "daemon/clients/sender.h"

#include <math.h>

#include "daemon/base/log.h"

enum { KEEP_MIB = 2048, FRAMES_IN_FLIGHT = 4 };

static const double VERDICT_PATIENCE_SECONDS = 30;

static bool start_keeper(tpcd_sender *sender, const tpcd_sender_flags *flags, tpcd_error *error)
{
    const tpcd_keeper_options options = {
        .dealer = &sender->dealer,
        .context = sender->context,
        .archiver_url = flags->archiver_url,
        .memory_bytes = (flags->keep_mib ? flags->keep_mib : KEEP_MIB) << 20,
        .frames_in_flight = flags->frames_in_flight ? flags->frames_in_flight : FRAMES_IN_FLIGHT,
        .timeout_seconds = flags->timeout_seconds,
        .patience_seconds =
            flags->patience_seconds > 0 ? flags->patience_seconds : VERDICT_PATIENCE_SECONDS};
    sender->keeper = tpcd_keeper_start(&options, error);
    return sender->keeper != NULL;
}

bool tpcd_sender_open(tpcd_sender *sender, const tpcd_sender_flags *flags, tpcd_error *error)
{
    *sender = (tpcd_sender){.context = tpcd_context_open(),
                            .dealer.turn_frames = TPCD_MAX(flags->deal, 1),
                            .plain = {.dealer = &sender->dealer,
                                      .patience_seconds = flags->patience_seconds > 0
                                                              ? flags->patience_seconds
                                                              : INFINITY}};
    if (!flags->archiver_url && (flags->keep_mib || flags->frames_in_flight))
        return tpcd_fail(error, "--keep and --in-flight need --archiver");
    const bool probed = flags->urls.count > 1 || flags->archiver_url;
    return tpcd_dealer_open(&sender->dealer, sender->context, &flags->urls, probed,
                            flags->timeout_seconds, error) &&
           (!flags->archiver_url || start_keeper(sender, flags, error));
}

static bool push(void *context, const tpcd_outgoing *message, tpcd_error *error)
{
    tpcd_sender *sender = context;
    zmq_msg_t part;
    if (!tpcd_part_from(&part, message, error))
        return false;
    const bool sent = sender->keeper ? tpcd_keeper_send(sender->keeper, &part, error)
                                     : tpcd_plain_send(&sender->plain, &part, error);
    zmq_msg_close(&part);
    return sent;
}

tpcd_sink tpcd_sender_sink(tpcd_sender *sender)
{
    return (tpcd_sink){push, sender};
}

bool tpcd_sender_close(tpcd_sender *sender, bool sent, tpcd_error *error)
{
    tpcd_error cause;
    const bool delivered = sender->keeper ? tpcd_keeper_finish(sender->keeper, &cause)
                                          : tpcd_plain_finish(&sender->plain, &cause);
    tpcd_dealer_close(&sender->dealer);
    tpcd_context_close(sender->context);
    if (!delivered && sent)
        *error = cause;
    else if (!delivered)
        tpcd_log_error("%s", cause.text);
    return sent && delivered;
}
