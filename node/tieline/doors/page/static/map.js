// The machines, and under each its seats. What is remote is drawn in outline, and what is old is faded.

import { link } from "./address.js";
import { diagram, WAYS, wayTo } from "./diagram.js";
import { $, draw, h, plain, setText, sync } from "./dom.js";
import { ago, count, name, number, sentence, span, tag } from "./words.js";

const SKEW_SHOWN = 60; // Seconds of clock skew past which it is a warning.
const FIRST = 12; // Seats of a machine that are shown until all are asked for.
const ACTIVITIES = { idle: "idle", busy: "busy", in_call: "in a call", needs_user: "needs you" };

export function showMap({ mesh, seats }) {
  const me = { ...mesh.this_machine, isMe: true };
  const peers = mesh.peers.filter((peer) => peer.standing === "member");
  const ways = peers.map((peer) => ({ host: peer.host, role: peer.role, way: wayTo(peer) }));
  draw($("#diagram"), { me: me.host, peers: ways }, diagram);
  setText($("#map .count"), peers.length ? number(peers.length + 1) : "");
  const order = (peer) => (peer.standing !== "member" ? 2 : peer.role === "relay" ? 1 : 0);
  const machines = [me, ...mesh.peers.toSorted((a, b) => order(a) - order(b))].map((machine) => ({
    machine,
    seats: seats.filter((seat) =>
      machine.isMe ? !seat.remote : seat.remote && seat.host === machine.host && !order(machine),
    ),
    holdsSeats: machine.isMe || !order(machine),
  }));
  sync($("#machines"), machines, ({ machine }) => (machine.isMe ? "" : machine.fingerprint), make);
}

function make() {
  const [head, list, foot] = [h("header"), h("div.seats"), h("div")];
  const element = h("section.machine", head, list, foot);
  let isWhole = false;
  element.update = (item) => {
    const { machine, seats, holdsSeats } = item;
    const toggle = () => ((isWhole = !isWhole), element.update(element.item));
    element.item = item;
    element.dataset.way = machine.isMe ? "here" : wayTo(machine);
    draw(head, { ...machine, age_seconds: 0 }, heading);
    const gone = seats.slice(FIRST).filter((seat) => seat.liveness === "gone").length;
    sync(list, isWhole ? seats : seats.slice(0, FIRST), (seat) => seat.seat, plain("div.seat", describe));
    draw(foot, [seats.length, gone, isWhole, holdsSeats], () => [
      holdsSeats &&
        !seats.length &&
        h("p.hint", "No seats yet. Each agent's session shows here once it starts."),
      seats.length > FIRST &&
        h(
          "button.link",
          { onclick: toggle },
          isWhole
            ? "Show fewer"
            : `Show all ${count(seats.length, "seat")}${gone ? `, with ${gone} gone` : ""}`,
        ),
    ]);
  };
  return element;
}

function heading(machine) {
  const { host, role, standing, heard_at: heard, backlog, skew_seconds: skew, fault, isMe } = machine;
  const way = wayTo(machine);
  const isOut = standing && standing !== "member";
  const status = isMe
    ? tag("this machine")
    : isOut
      ? tag(standing, "faint")
      : tag(WAYS[way], way === "away" ? "warn" : "good");
  const off = Math.abs(skew);
  const facts = !isMe && [
    h("span", heard ? ["heard ", ago(heard)] : "never heard"),
    !isOut && h("span", `backlog ${number(backlog)}`),
    skew !== null &&
      h(`span.${off > SKEW_SHOWN ? "warn" : ""}`, `skew ${off < 10 ? `${off.toFixed(1)} s` : span(off)}`),
  ];
  return [
    h("h3", h("bdi", { title: host }, host), role !== "member" && h("span.aside", role), status),
    facts && h("p.facts", facts),
    fault && h("p.hint.trouble", { title: fault }, sentence(fault)),
  ];
}

function describe(seat) {
  const isKnown = seat.liveness === "live" || (seat.liveness === "unknown" && seat.wakeable);
  const state =
    seat.liveness === "gone" ? "gone" : isKnown || seat.activity !== "idle" ? seat.activity : "unknown";
  const waking = seat.headless
    ? "headless"
    : seat.quiet
      ? "quiet"
      : seat.wakeable
        ? "wakeable"
        : "not wakeable";
  const activity =
    seat.liveness === "unknown" && state !== "unknown" && !isKnown
      ? `last ${ACTIVITIES[state]}`
      : (ACTIVITIES[state] ?? state);
  return [
    link(
      `pick.${state}.${seat.remote ? "remote" : ""}.${isKnown ? "" : "unsure"}`,
      { view: "", seat: seat.seat },
      h("i.dot"),
      h("span.top", name(seat.name), seat.unread > 0 && h("span.unread", `${number(seat.unread)} unread`)),
      seat.doing && h("bdi.doing", seat.doing),
      h(
        "span.facts",
        h("span.activity", activity, seat.gone_at && [" ", ago(seat.gone_at)]),
        state !== "gone" && h("span", waking),
        seat.harness && h("span", seat.harness),
      ),
    ),
    Object.assign(link("write.link", { form: "message", to: seat.seat }, "Write"), {
      ariaLabel: `Write to ${seat.seat}`,
    }),
  ];
}
