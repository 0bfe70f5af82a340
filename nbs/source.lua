-- Ends each page of the site with the name of the notebook that it was made from.
function Pandoc(page)
  local file = pandoc.path.make_relative(quarto.doc.input_file, quarto.project.directory)
  page.blocks:insert(pandoc.Para({pandoc.Str("This page is the notebook "), pandoc.Code("nbs/" .. file), pandoc.Str(".")}))
  return page
end
