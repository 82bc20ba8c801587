/* Every figure and plot of `tpcd qa`, as tables. docs/qa.md defines them. */
#ifndef TPCD_DAEMON_TOOLS_QA_FIGURES_H
#define TPCD_DAEMON_TOOLS_QA_FIGURES_H

/* How a figure's values become one number. A WIDTH is the half-width around zero that holds 68%,
 * and a SPREAD the same around the median. */
typedef enum {
    TPCD_QA_SUM,
    TPCD_QA_MEAN,
    TPCD_QA_PERCENT,
    TPCD_QA_MEDIAN,
    TPCD_QA_WIDTH,
    TPCD_QA_SPREAD,
} tpcd_qa_reduction;

typedef enum {
    TPCD_QA_PT,
    TPCD_QA_ETA,
    TPCD_QA_OCCUPANCY,
    TPCD_QA_MOMENTUM,
    TPCD_QA_MULTIPLICITY,
    TPCD_QA_AXES,
} tpcd_qa_axis;

enum {
    TPCD_QA_BY_NOTHING = 0,
    TPCD_QA_BY_TRACK = 1 << TPCD_QA_PT | 1 << TPCD_QA_ETA,
    TPCD_QA_BY_PARTICLE = TPCD_QA_BY_TRACK | 1 << TPCD_QA_OCCUPANCY,
    TPCD_QA_BY_MOMENTUM = 1 << TPCD_QA_MOMENTUM,
    TPCD_QA_BY_MULTIPLICITY = 1 << TPCD_QA_MULTIPLICITY,
};

/* X(name, reduction, axes, meaning) */
/* clang-format off */
#define TPCD_QA_FIGURES(X) \
    X(frames, SUM, NOTHING, "frames with a result") \
    X(frames_incomplete, SUM, NOTHING, "of those, with sectors missing") \
    X(frames_unusable, SUM, NOTHING, "dropped, or without clusters or tracks") \
    X(frames_unmatched, SUM, NOTHING, "in only one of the files, and left out") \
    X(packed_blocks_damaged, SUM, NOTHING, "blocks of packed clusters that could not be read") \
    X(clusters, SUM, NOTHING, "clusters") \
    X(tracks, SUM, NOTHING, "tracks that count") \
    X(tracks_short, SUM, NOTHING, "tracks with too few clusters to count") \
    X(clusters_per_track, MEAN, TRACK, "mean number of a track's clusters") \
    X(clusters_on_tracks, PERCENT, NOTHING, "% of the clusters that a fit used") \
    X(chi2_per_ndf, MEAN, TRACK, "mean of the tracks' chi2 / ndf") \
    X(mean_pt, MEAN, NOTHING, "GeV/c, of tracks below 10") \
    X(dedx_mip, MEDIAN, NOTHING, "median dE/dx at 0.4 to 0.6 GeV/c") \
    X(collisions, SUM, NOTHING, "collisions published") \
    X(tracks_in_collisions, PERCENT, TRACK, "% of the tracks that name a collision") \
    X(kinks, SUM, NOTHING, "kinks published") \
    X(v0s, SUM, NOTHING, "V0s published") \
    X(rms_y_mm, MEAN, NOTHING, "RMS of cluster minus track, along the row") \
    X(rms_z_mm, MEAN, NOTHING, "the same along the drift") \
    X(hot_pads, SUM, NOTHING, "pads with far more clusters than their row's others") \
    X(cold_pads, SUM, NOTHING, "with far fewer, where there are enough to tell") \
    X(drift_velocity, MEAN, NOTHING, "cm/us, mean of the frames' conditions") \
    X(gain, MEAN, NOTHING, "likewise") \
    X(distortion_scale, MEAN, NOTHING, "likewise, of frames with a distortion map") \
    X(primaries, SUM, NOTHING, "primaries that should be found") \
    X(efficiency, PERCENT, PARTICLE, "% of the primaries that are found") \
    X(efficiency_soft, PERCENT, NOTHING, "%, below 0.2 GeV/c") \
    X(efficiency_stiff, PERCENT, NOTHING, "%, above 1 GeV/c") \
    X(efficiency_forward, PERCENT, NOTHING, "%, up to 0.5 beyond the limit on eta") \
    X(efficiency_secondary, PERCENT, PARTICLE, "% of the secondaries that are found") \
    X(efficiency_at_borders, PERCENT, NOTHING, "%, with a signal in two frames") \
    X(efficiency_inner_end, PERCENT, NOTHING, "% of the found whose track starts near their first row") \
    X(coverage, PERCENT, PARTICLE, "% of a found primary's rows on its best track") \
    X(coverage_at_borders, PERCENT, NOTHING, "%, with a signal in two frames") \
    X(fakes, PERCENT, PARTICLE, "% of impure tracks") \
    X(clones, PERCENT, PARTICLE, "further tracks per 100 found primaries") \
    X(clones_soft, PERCENT, NOTHING, "further tracks per 100 found below 0.2 GeV/c") \
    X(sigma_y_mm, WIDTH, PARTICLE, "resolution of y, in mm") \
    X(sigma_z_mm, WIDTH, PARTICLE, "resolution of z at the true time0, in mm") \
    X(sigma_snp_e3, WIDTH, PARTICLE, "resolution of snp, times 1000") \
    X(sigma_tgl_e3, WIDTH, PARTICLE, "resolution of tgl, times 1000") \
    X(sigma_pt_percent, WIDTH, PARTICLE, "resolution of pT in %; overall, below 1 GeV/c") \
    X(sigma_qpt_stiff_e3, WIDTH, NOTHING, "of q/pT above 2 GeV/c, times 1000") \
    X(sigma_time0_bins, WIDTH, PARTICLE, "resolution of time0, in bins") \
    X(sigma_dedx_percent, SPREAD, NOTHING, "of dE/dx, for pions of 0.4 to 0.6 GeV/c") \
    X(pull_y, WIDTH, PARTICLE, "error of y over the stated one") \
    X(pull_z, WIDTH, PARTICLE, "error of z over the stated one") \
    X(pull_snp, WIDTH, PARTICLE, "error of snp over the stated one") \
    X(pull_tgl, WIDTH, PARTICLE, "error of tgl over the stated one") \
    X(pull_qpt, WIDTH, PARTICLE, "error of q/pT over the stated one") \
    X(pull_time0, WIDTH, PARTICLE, "error of time0 over the stated one") \
    X(species_pion, PERCENT, MOMENTUM, "% of pions named right; overall, at 0.3 to 0.4 GeV/c") \
    X(species_kaon, PERCENT, MOMENTUM, "% of kaons named right") \
    X(species_proton, PERCENT, MOMENTUM, "% of protons named right") \
    X(collision_efficiency, PERCENT, MULTIPLICITY, "% found, of collisions with enough tracks") \
    X(collision_fakes, PERCENT, MULTIPLICITY, "% of the published that are false") \
    X(collision_wrong_tracks, PERCENT, NOTHING, "% of the primaries with a collision that name another's") \
    X(collision_sigma_time_bins, WIDTH, MULTIPLICITY, "resolution of a collision's time") \
    X(collision_sigma_z_mm, WIDTH, MULTIPLICITY, "resolution of a collision's z, in mm") \
    X(collision_pull_time, WIDTH, MULTIPLICITY, "error of a collision's time over the stated one") \
    X(collision_pull_z, WIDTH, MULTIPLICITY, "error of a collision's z over the stated one") \
    X(kink_efficiency, PERCENT, TRACK, "% of the charged decays that are published") \
    X(kink_purity, PERCENT, NOTHING, "% of the published kinks that are true") \
    X(kink_sigma_r_mm, WIDTH, NOTHING, "resolution of a kink's radius") \
    X(v0_efficiency, PERCENT, NOTHING, "% published, of K0S and Lambda with both daughters found") \
    X(conversion_efficiency, PERCENT, NOTHING, "the same of photons") \
    X(v0_purity, PERCENT, NOTHING, "% of the published V0s that are true") \
    X(v0_sigma_r_mm, WIDTH, NOTHING, "resolution of the radius at which K0S and Lambda decay") \
    X(v0_sigma_k0s_mev, WIDTH, NOTHING, "resolution of the K0S mass, in MeV") \
    X(v0_sigma_lambda_mev, WIDTH, NOTHING, "of the Lambda mass") \
    X(other_tracks, SUM, NOTHING, "tracks that count in the other file") \
    X(matched, PERCENT, TRACK, "% of the tracks that have a partner there") \
    X(other_matched, PERCENT, TRACK, "% of its tracks that have a partner here") \
    X(pieces, SUM, NOTHING, "unmatched tracks that lie on a track there") \
    X(other_pieces, SUM, NOTHING, "its unmatched tracks that lie on a track here") \
    X(alone, SUM, NOTHING, "the remaining unmatched tracks") \
    X(other_alone, SUM, NOTHING, "its remaining unmatched tracks") \
    X(same_charge, PERCENT, NOTHING, "% of the pairs") \
    X(clusters_difference, MEAN, TRACK, "mean number of clusters, here minus there") \
    X(pt_difference_percent, MEDIAN, TRACK, "median of pT, here over there minus 1") \
    X(pt_spread_percent, SPREAD, TRACK, "half-width of pT's difference") \
    X(dedx_difference_percent, MEDIAN, TRACK, "median of dE/dx, here over there minus 1") \
    X(dedx_spread_percent, SPREAD, TRACK, "half-width of dE/dx's difference")

/* X(name, x axis, y axis or NONE); an axis is (label, bins, from, to, logarithmic) */
#define TPCD_QA_NONE (NULL, 1, 0, 1, false)
#define TPCD_QA_HISTOGRAMS(X) \
    X(clusters_per_track, ("clusters", 64, 0, 256, false), TPCD_QA_NONE) \
    X(chi2_per_ndf, ("chi2 / ndf", 60, 0, 3, false), TPCD_QA_NONE) \
    X(pt, ("pT (GeV/c)", 60, 0.01, 20, true), TPCD_QA_NONE) \
    X(eta, ("eta", 60, -2.1, 2.1, false), TPCD_QA_NONE) \
    X(phi, ("phi", 72, 0, 2 * M_PI, false), TPCD_QA_NONE) \
    X(dedx, ("dE/dx", 80, 10, 2000, true), TPCD_QA_NONE) \
    X(dedx_by_momentum, ("p (GeV/c)", 100, 0.05, 20, true), ("dE/dx", 80, 20, 2000, true)) \
    X(collision_z, ("z (cm)", 40, -30, 30, false), TPCD_QA_NONE) \
    X(kink_qt, ("qT (GeV/c)", 60, 0, 0.3, false), TPCD_QA_NONE) \
    X(mass_k0s, ("mass as pi pi (GeV)", 50, 0.4, 0.6, false), TPCD_QA_NONE) \
    X(mass_lambda, ("mass as p pi (GeV)", 50, 1.08, 1.18, false), TPCD_QA_NONE) \
    X(mass_photon, ("mass as e e (GeV)", 50, 0, 0.1, false), TPCD_QA_NONE) \
    X(armenteros, ("asymmetry", 80, -1, 1, false), ("qT (GeV/c)", 60, 0, 0.3, false)) \
    X(pt_difference, ("pT, here over there minus 1 (%)", 60, -6, 6, false), TPCD_QA_NONE) \
    X(dedx_difference, ("dE/dx, here over there minus 1 (%)", 80, -40, 40, false), TPCD_QA_NONE)
/* clang-format on */

#define TPCD_QA_FIGURE_ID(name, ...) TPCD_FIGURE_##name,
typedef enum { TPCD_QA_FIGURES(TPCD_QA_FIGURE_ID) TPCD_FIGURE_COUNT } tpcd_figure;

#define TPCD_QA_HISTOGRAM_ID(name, ...) TPCD_HISTOGRAM_##name,
typedef enum { TPCD_QA_HISTOGRAMS(TPCD_QA_HISTOGRAM_ID) TPCD_HISTOGRAM_COUNT } tpcd_histogram;

#endif
