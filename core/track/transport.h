/* Moves a state through the field and the gas, and from one sector's frame to another's.
 * Each function changes only the lanes in which it succeeds, and returns them. */
#ifndef TPCD_CORE_TRACK_TRANSPORT_H
#define TPCD_CORE_TRACK_TRANSPORT_H

#include "core/track/field.h"

/* What the gas does to a track for each cm of its path in the transverse plane. */
typedef struct {
    vf snp_variance; /* at snp = 0 */
    vf tgl_variance;
    vf qpt_variance;
    vf qpt_growth; /* the change of qpt by energy loss, along the flight */
} tpcd_material;

/* Multiple scattering and Bethe-Bloch energy loss over a path l, in a gas of density ρ:
 *
 *   θ² = (scattering_gev / βp)² l / X₀
 *   ΔE = loss_gev_cm2_per_g ρ l (ln(ionisation_factor βγ min(βγ, plateau_beta_gamma)) / β² - 1)
 *
 * `mass` is in GeV. `loss_uncertainty` is the relative uncertainty of ΔE over a metre. */
TPCD_FN tpcd_material tpcd_material_for(const tpcd_detector *d, const tpcd_track *t, vf mass,
                                        float loss_uncertainty)
{
    const float scattering_gev = tpcd_track_parameters.scattering_gev;
    const vf qpt = d->has_field ? vf_clamp(vf_abs(t->qpt), tpcd_track_parameters.material_min_qpt,
                                           tpcd_track_parameters.material_max_qpt)
                                : vf_all(tpcd_track_parameters.no_field_qpt);
    const vf secant2 = vf_fma(t->tgl, t->tgl, vf_all(1)), secant = vf_sqrt(secant2);
    const vf p2 = secant2 / (qpt * qpt), energy2 = p2 + mass * mass;
    const vf beta2 = vf_clamp(p2 / energy2, tpcd_track_parameters.material_min_beta2, 1);
    const vf angle2 =
        secant * (scattering_gev * scattering_gev / d->config.radiation_length) / (beta2 * p2);

    const vf beta_gamma =
        vf_clamp(vf_sqrt(p2) / mass, tpcd_track_parameters.material_min_beta_gamma,
                 tpcd_track_parameters.material_max_beta_gamma);
    const vf logarithm =
        vf_log(tpcd_track_parameters.ionisation_factor * beta_gamma *
               vf_min(beta_gamma, vf_all(tpcd_track_parameters.plateau_beta_gamma)));
    const vf loss = secant * (tpcd_track_parameters.loss_gev_cm2_per_g * d->config.gas_density) *
                    (logarithm / beta2 - 1.0F);
    const vf growth =
        vf_clamp(loss * vf_sqrt(energy2) / p2, 0, tpcd_track_parameters.max_loss_per_cm) * t->qpt;
    const vf loss_variance =
        vf_square(growth * loss_uncertainty) * tpcd_track_parameters.loss_correlation_cm;
    const tpcd_material m = {angle2 * secant2, angle2 * secant2 * secant2,
                             vf_fma(angle2, vf_square(t->tgl * t->qpt), loss_variance), growth};
    return m;
}

/* For the searches, which do not know the species. */
TPCD_INLINE tpcd_material tpcd_search_material(const tpcd_detector *d, const tpcd_track *t)
{
    return tpcd_material_for(d, t, vf_all(tpcd_track_parameters.search_mass_gev),
                             tpcd_track_parameters.search_loss_uncertainty);
}

TPCD_INLINE tpcd_material tpcd_vacuum(void)
{
    const tpcd_material none = {vf_all(0), vf_all(0), vf_all(0), vf_all(0)};
    return none;
}

/* The arc over Δx, 2 atan(t) / κ, where t = κ Δx / (c₀ + c₁) is the tangent of half the turn. This
 * Padé approximant is within 3e-4 up to a right angle, and within 1e-6 up to half of that. */
TPCD_INLINE vf tpcd_arc_over(vf dx, vf turn, vf c_sum)
{
    const vf a = c_sum * c_sum, b = turn * turn, a2 = a * a, b2 = b * b;
    const vf above = vf_fma(a, b * (735.0F / 945), vf_fma(b2, vf_all(64.0F / 945), a2));
    const vf below = vf_fma(a, b * (1050.0F / 945), vf_fma(b2, vf_all(225.0F / 945), a2));
    return (dx + dx) * above / (c_sum * below);
}

/* What the covariance needs of a step. A_B is the derivative of the new A by the old B. */
typedef struct {
    vf arc, y_s, y_q, s_q;
    vf cosines; /* the product of cos φ before and after */
    vm moved;
} tpcd_step;

/* Moves the five parameters along the helix to the plane `x`. With s = sin φ, c = cos φ and the
 * curvature κ:
 *
 *   s₁ = s₀ + κ Δx      Δy = Δx (s₀ + s₁) / (c₀ + c₁)      Δz = tgl arc
 *
 * Fails where |snp| would pass `max_snp` on the way. */
TPCD_INLINE tpcd_step tpcd_move_on_helix(const tpcd_detector *d, tpcd_track *t,
                                         const tpcd_material *m, vf x, float max_snp, vm wanted)
{
    const vf curvature = t->qpt * d->curvature_per_qpt, s0 = t->snp;
    const vm moved = wanted & vf_below(vf_abs(vf_fma(curvature, x - t->x, s0)), max_snp);
    const vf dx = vf_where(moved, x - t->x), turn = curvature * dx, s1 = s0 + turn;
    const vf c0 = vf_cosine_of(s0), c1 = vf_cosine_of(s1), c01 = c0 * c1, c_sum = c0 + c1;
    const vf inverse = 1.0F / (c01 * c_sum), per_c_sum = inverse * c01;

    const vf slope = (s0 + s1) * per_c_sum;
    const vf arc = tpcd_arc_over(dx, turn, c_sum);
    t->x = vf_select(moved, x, t->x);
    t->y = vf_fma(dx, slope, t->y);
    t->z = vf_fma(arc, t->tgl, t->z);
    t->snp = s1;
    t->qpt = vf_fma(arc, m->qpt_growth, t->qpt);

    const vf y_s = dx * vf_fma(s0, s1, 1.0F + c01) * inverse, s_q = dx * d->curvature_per_qpt;
    const tpcd_step step = {arc, y_s, y_s * c0 * s_q * per_c_sum, s_q, c01, moved};
    return step;
}

/* Carries the covariance over a step that the parameters have made, and corrects for a field map.
 */
TPCD_INLINE void tpcd_finish_step(const tpcd_detector *d, tpcd_track *t, const tpcd_material *m,
                                  const tpcd_step *step)
{
    const vf arc = step->arc, y_s = step->y_s, y_q = step->y_q, s_q = step->s_q;
    const vf yy = vf_fma(y_q, t->cyq, vf_fma(y_s, t->cys, t->cyy));
    const vf ys = vf_fma(y_q, t->csq, vf_fma(y_s, t->css, t->cys));
    const vf yq = vf_fma(y_q, t->cqq, vf_fma(y_s, t->csq, t->cyq));
    const vf sq = vf_fma(s_q, t->cqq, t->csq), zt = vf_fma(arc, t->ctt, t->czt);

    /* Scattering is spread evenly over the step. */
    const vf length = vf_abs(arc), third = vf_all(1.0F / 3), half = vf_all(0.5F);
    const vf ss_noise = m->snp_variance * length * step->cosines;
    const vf tt_noise = m->tgl_variance * length;
    const vf ys_noise = ss_noise * y_s, zt_noise = tt_noise * arc;
    t->cyy = vf_fma(y_q, yq, vf_fma(y_s, vf_fma(ys_noise, third, ys), yy));
    t->cys = vf_fma(s_q, yq, vf_fma(ys_noise, half, ys));
    t->css = vf_fma(s_q, t->csq + sq, t->css + ss_noise);
    t->cyq = yq;
    t->csq = sq;
    t->cqq = vf_fma(m->qpt_variance, length, t->cqq);
    t->czz = vf_fma(arc, vf_fma(zt_noise, third, t->czt + zt), t->czz);
    t->czt = vf_fma(zt_noise, half, zt);
    t->ctt = t->ctt + tt_noise;
    if (d->has_field_map) {
        tpcd_track bent = *t; /* so that the caller's state can stay in registers */
        tpcd_bend_by_map(d, &bent, arc, tpcd_track_parameters.max_snp);
        *t = bent;
    }
}

TPCD_INLINE vm tpcd_transport(const tpcd_detector *d, tpcd_track *t, const tpcd_material *m, vf x,
                              float max_snp, vm wanted)
{
    const tpcd_step step = tpcd_move_on_helix(d, t, m, x, max_snp, wanted);
    tpcd_finish_step(d, t, m, &step);
    return step.moved;
}

/* By how many sectors one frame is rotated from the other, from 0 up. Sides do not matter. */
TPCD_INLINE vi tpcd_turn_between(const tpcd_detector *d, vi from, vi to)
{
    const vi around = vi_all(d->config.sectors_per_side);
    const vi turn = (to - vi_where(vm_not(vi_lt(to, around)), around)) -
                    (from - vi_where(vm_not(vi_lt(from, around)), around));
    return turn + vi_where(vi_lt(turn, vi_all(0)), around);
}

/* The adjacent sector on the same side, toward larger y where `upward`. */
TPCD_INLINE vi tpcd_neighbour(const tpcd_detector *d, vi sector, vm upward)
{
    const vi around = vi_all(d->config.sectors_per_side);
    const vi first = vi_where(vm_not(vi_lt(sector, around)), around);
    const vi next = sector - first + vi_select(upward, vi_all(1), around - 1);
    return first + next - vi_where(vm_not(vi_lt(next, around)), around);
}

/* The state stays at its point, on the new frame's plane through it. Fails where the track would
 * not move toward larger x there. */
TPCD_FN vm tpcd_rotate(const tpcd_detector *d, tpcd_track *t, vi sector, vm wanted)
{
    const vi turn = vi_where(wanted, tpcd_turn_between(d, t->sector, sector));
    const vf cos_turn = vf_gather(d->turn_cos, turn), sin_turn = vf_gather(d->turn_sin, turn);
    const vf c0 = vf_cosine_of(t->snp);
    const vf s1 = t->snp * cos_turn - c0 * sin_turn, c1 = c0 * cos_turn + t->snp * sin_turn;
    const vm turned =
        wanted & vf_above(c1, 0) & vf_below(vf_abs(s1), tpcd_track_parameters.max_snp);

    /* A track displaced by dy slides by -dy sin(turn) / c1 along itself to reach the new plane. */
    const vf y_y = c0 / c1, s_s = c1 / c0, s_y = -sin_turn * t->qpt * d->curvature_per_qpt;
    const vf sy = s_y * t->cyy + s_s * t->cys, ss = s_y * t->cys + s_s * t->css;
    tpcd_track r = *t;
    r.x = t->x * cos_turn + t->y * sin_turn;
    r.y = t->y * cos_turn - t->x * sin_turn;
    r.snp = s1;
    r.cyy = y_y * y_y * t->cyy;
    r.cys = y_y * sy;
    r.css = s_y * sy + s_s * ss;
    r.cyq = y_y * t->cyq;
    r.csq = s_y * t->cyq + s_s * t->csq;
    r.sector = sector;
    tpcd_copy_where(turned, t, &r);
    return turned;
}

/* Rotates where the sector differs, then transports. */
TPCD_INLINE vm tpcd_move_to(const tpcd_detector *d, tpcd_track *t, const tpcd_material *m,
                            vi sector, vf x, float max_snp, vm wanted)
{
    const vm elsewhere = wanted & vi_ne(sector, t->sector);
    if (vm_any(elsewhere)) {
        tpcd_track turned = *t; /* so that the caller's state can stay in registers */
        wanted = (wanted & vm_not(elsewhere)) | tpcd_rotate(d, &turned, sector, elsewhere);
        *t = turned;
    }
    return tpcd_transport(d, t, m, x, max_snp, wanted);
}

#endif
