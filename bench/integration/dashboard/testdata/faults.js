// Lists what would make the page hard to use: sideways scrolling, a control with no label, faint
// text, or markup that came from a name.
(() => {
  const faults = [];
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push(`the page is ${root.scrollWidth} wide in a window of ${root.clientWidth}`);
  if (document.querySelectorAll("h1").length !== 1) faults.push("the page needs one h1");
  if (document.querySelector("b, i, u")) faults.push("a name or an error became markup");
  if (getComputedStyle(document.body).margin !== "0px") faults.push("the style sheet was not applied");

  for (const control of document.querySelectorAll("a, button, select, input:not([type=hidden])")) {
    const label = control.getAttribute("aria-label") || control.labels?.[0]?.textContent || control.matches("a, button") && control.textContent.trim();
    if (!label) faults.push(`no label: ${control.outerHTML}`);
  }

  // WCAG 2 asks for a contrast of 4.5 to 1.
  const luminance = (color) => {
    const [r, g, b] = color.match(/[\d.]+/g).map((v) => v / 255).map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const background = (element) => {
    const color = getComputedStyle(element).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? background(element.parentElement) : color;
  };
  for (const element of document.body.querySelectorAll("*")) {
    if (![...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) continue;
    const style = getComputedStyle(element);
    const [text, back] = [luminance(element.matches("text") ? style.fill : style.color), luminance(background(element))];
    const contrast = (Math.max(text, back) + 0.05) / (Math.min(text, back) + 0.05);
    if (contrast < 4.5) faults.push(`contrast ${contrast.toFixed(1)}: ${element.outerHTML.slice(0, 100)}`);
  }
  return faults;
})()
