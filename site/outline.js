// Marks the messages that are in view in a conversation's outline, and folds the outline on a narrow screen.

const rail = document.querySelector(".rail");

if (rail && getComputedStyle(rail).position !== "sticky" && location.hash !== "#pages") {
  for (const details of rail.querySelectorAll("details")) details.open = false;
  // Folding moved the linked message up, so scroll to it again.
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

const outlineLinks = document.querySelector(".outline")?.querySelectorAll("a") ?? [];
const links = new Map([...outlineLinks].map((link) => [link.hash.slice(1), link]));
const observer = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) {
    const link = links.get(target.id);
    link.classList.toggle("in-view", isIntersecting);
    const list = link.closest("ol");
    const offset = link.getBoundingClientRect().top - list.getBoundingClientRect().top;
    if (isIntersecting && (offset < 0 || offset > list.clientHeight - link.offsetHeight)) {
      list.scrollTop += offset - list.clientHeight / 2;
    }
  }
}, { rootMargin: "-10% 0px" });
for (const id of links.keys()) observer.observe(document.getElementById(id));
