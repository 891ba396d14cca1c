# Nightly and weekly work.
specs:
  - 30 2 * * *
  - "@weekly"
  - CRON_TZ=Europe/Berlin cron(0 12 ? * 2 *)
  - OnCalendar=Mon..Fri 09:30 UTC
  - 2130-01-02T15:04:05Z
fields:
  day_of_week: sun
  hour: 9
window:
  from: 09:00
  to: 17:00
  day_of_week: mon-fri
  dates: [2130-12-25, 2130-12-26]
