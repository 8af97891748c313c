// The page's place is in its fragment, as #queue=NAME&state=dead&id=ID, so any view can be linked to.

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = (parts) => `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;

export function go(changes) {
  location.hash = linkTo({ ...place(), ...changes });
}
