// The page's address says which game is shown, so that a reload and the Back button return to it.
// It has the form #ID/FRAME?paused&review=SEAT, in which all but the id may be left out.

export function readAddress() {
  const [path, query] = location.hash.slice(1).split("?");
  const [id, frame] = path.split("/");
  const settings = new URLSearchParams(query);
  const review = settings.get("review");
  return {
    id,
    frame,
    paused: settings.has("paused"),
    review: review === null ? null : Number(review),
  };
}

// How many addresses the browser has gone to that the page has not yet followed.
let pendingNavigations = 0;

// Another game gets an entry of its own in the browser's history.
export function writeAddress({ id, frame, paused, review }) {
  const settings = [];
  if (paused) settings.push("paused");
  if (review !== null) settings.push(`review=${review}`);
  let hash = `#${id}`;
  if (frame !== null) hash += `/${frame}`;
  if (settings.length) hash += `?${settings.join("&")}`;
  if (pendingNavigations || hash === location.hash) return;

  const previousId = readAddress().id;
  if (previousId && previousId !== id) history.pushState(null, "", hash);
  else history.replaceState(null, "", hash);
}

// `follow` runs through `schedule` whenever the browser goes to another address. Until then a
// move that is under way must not write over that address.
export function onNavigation(schedule, follow) {
  addEventListener("popstate", () => {
    pendingNavigations += 1;
    schedule(() => {
      pendingNavigations -= 1;
      return pendingNavigations ? null : follow();
    });
  });
}
