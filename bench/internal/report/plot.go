package report

import (
	"errors"
	"image/color"
	"math"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// A Figure is a PNG file of panels side by side, with logarithmic axes.
type Figure struct {
	File           string
	XLabel, YLabel string
	XTicks         []plot.Tick
	Panels         []Panel
	// OwnScales gives each panel its own scale of time, in place of one for all.
	OwnScales bool
}

// A Panel is one plot of a [Figure].
type Panel struct {
	Title  string
	Curves []Curve
}

// A Curve joins the medians of measurements from one row.
type Curve struct {
	Name string
	// Style picks the colour and the mark.
	Style  int
	Row    string
	Points []Point
}

// A Point is a time in nanoseconds, Y, at a place that may be measured too.
type Point struct{ X, Y Operand }

// Constant is an operand that needs no measurement.
func Constant(v float64) Operand {
	return Operand{Value: func(Round) (float64, bool) { return v, true }}
}

// ErrNoData reports that a run holds none of the measurements that a figure shows.
var ErrNoData = errors.New("the run has none of the rows it shows")

// palette is Okabe and Ito's, which colour-blind readers can tell apart.
var palette = []color.RGBA{
	{0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x72, 0xb2, 0xff}, {0x00, 0x9e, 0x73, 0xff},
	{0xcc, 0x79, 0xa7, 0xff}, {0x55, 0x55, 0x55, 0xff},
}

// Draw writes the figure to path, leaving out what r did not measure.
func (f Figure) Draw(r *Results, path string) error {
	var plots []*plot.Plot
	low, high, entries := math.Inf(1), 0.0, 0
	for _, panel := range f.Panels {
		p, err := f.plot(panel, r)
		if errors.Is(err, ErrNoData) {
			continue
		} else if err != nil {
			return err
		}
		plots, low, high = append(plots, p), min(low, p.Y.Min), max(high, p.Y.Max)
		entries = max(entries, len(panel.Curves))
	}
	if len(plots) == 0 {
		return ErrNoData
	}
	for _, p := range plots {
		if f.OwnScales {
			low, high = p.Y.Min, p.Y.Max
		}
		// The room above the curves is for the legend.
		p.Y.Min, p.Y.Max = low/1.3, high*math.Pow(2*high/low, 0.06*float64(entries+1))
	}
	img := vgimg.NewWith(vgimg.UseWH(vg.Length(len(plots))*13*vg.Centimeter, 11*vg.Centimeter), vgimg.UseDPI(130))
	const pad = 4 * vg.Millimeter
	tiles := draw.Tiles{Rows: 1, Cols: len(plots), PadX: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	for i, canvas := range plot.Align([][]*plot.Plot{plots}, tiles, draw.New(img))[0] {
		plots[i].Draw(canvas)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = vgimg.PngCanvas{Canvas: img}.WriteTo(file)
	return errors.Join(err, file.Close())
}

func (f Figure) plot(panel Panel, r *Results) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = panel.Title, f.XLabel, f.YLabel
	p.X.Scale, p.Y.Scale = plot.LogScale{}, plot.LogScale{}
	p.X.Tick.Marker, p.Y.Tick.Marker = plot.ConstantTicks(f.XTicks), plot.TickerFunc(timeTicks)
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs = true, true, 2*vg.Millimeter
	p.Legend.TextStyle.Font.Size = 10
	p.Legend.Padding, p.Title.Padding = 2, 6
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 0xe4}, color.Gray{Y: 0xe4}
	p.Add(grid)
	drawn := false
	for _, curve := range panel.Curves {
		xys := curve.medians(r)
		if len(xys) < 2 {
			continue
		}
		line, marks, err := plotter.NewLinePoints(xys)
		if err != nil {
			return nil, err
		}
		line.Color, line.Width = palette[curve.Style%len(palette)], 1.5
		marks.Color, marks.Shape = line.Color, plotutil.Shape(curve.Style)
		p.Add(line, marks)
		p.Legend.Add(curve.Name, line, marks)
		drawn = true
	}
	if !drawn {
		return nil, ErrNoData
	}
	p.X.Min, p.X.Max = p.X.Min/1.1, p.X.Max*1.1
	return p, nil
}

func (c Curve) medians(r *Results) plotter.XYs {
	var xys plotter.XYs
	for _, row := range r.Rows {
		if row.Name != c.Row {
			continue
		}
		for _, point := range c.Points {
			x, y := point.X.median(row.Rounds), point.Y.median(row.Rounds)
			if x != nil && y != nil && x.Value > 0 && y.Value > 0 {
				xys = append(xys, plotter.XY{X: x.Value, Y: y.Value})
			}
		}
	}
	return xys
}

// timeTicks labels each power of ten, and 2 and 5 times it where there is room.
func timeTicks(low, high float64) []plot.Tick {
	// The axis is drawn as far as its last tick, so the top gets one without a label.
	ticks := []plot.Tick{{Value: high}}
	for power := math.Pow(10, math.Floor(math.Log10(low))); power <= high; power *= 10 {
		for _, m := range []float64{1, 2, 5} {
			if v := m * power; v >= low && v <= high && (m == 1 || high/low < 2000) {
				ticks = append(ticks, plot.Tick{Value: v, Label: Nanoseconds.format(v)})
			}
		}
	}
	return ticks
}
